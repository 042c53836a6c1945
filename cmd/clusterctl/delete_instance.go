package main

import (
	"github.com/spf13/cobra"
)

func init() { register("delete", newDeleteInstance) }

func newDeleteInstance(a *app) *cobra.Command {
	var f rollFlags
	cmd := &cobra.Command{Use: "instance ID", Short: "Drain a machine and have its group replace it, or remove a host that joined by script", Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := a.session(cmd, nil, "")
		if err != nil {
			return err
		}
		if !s.HasHosts() {
			f.Instances, f.Force = args, true
			return a.roll(cmd, s, f)
		}
		if err = s.Dismiss(cmd.Context(), args[0], f.RollOptions); err == nil && !f.Yes {
			a.progress.Infof("Nothing was changed. To drain %s, clean it and remove its Node, pass --yes.", args[0])
		}
		return err
	}
	f.add(cmd)
	return cmd
}
