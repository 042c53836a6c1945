package main

import (
	"github.com/spf13/cobra"

	"clusterctl/internal/kube"
	"clusterctl/internal/operation"
	"clusterctl/internal/render"
)

func init() { register("delete", newDeleteCluster) }

func newDeleteCluster(a *app) *cobra.Command {
	var spec specFlags
	var options operation.DeleteOptions
	var format string
	var fromTerraform bool
	cmd := &cobra.Command{Use: "cluster [NAME]", Short: "List all that a cluster owns, or with --yes delete it", Args: cobra.MaximumNArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := render.CheckPlanFormat(format); err != nil {
			return err
		}
		s, _, err := a.desired(cmd, args, spec)
		if err != nil {
			return err
		}
		if fromTerraform && options.Yes {
			if err := s.TakeFromTerraform(cmd.Context()); err != nil {
				return err
			}
		}
		access, notBuilt := s.Access(cmd.Context(), "", 0)
		options.Show = a.showPlan(cmd, format)
		if err := s.Delete(cmd.Context(), options); err != nil {
			return err
		}
		if !options.Yes {
			a.progress.Infof("Nothing was deleted. To delete all of this, pass --yes.")
			return nil
		}
		if notBuilt == nil {
			if err := kube.Forget(kube.KubeconfigPath(), access); err != nil {
				a.progress.Warnf("%v", err)
			}
		}
		a.progress.Infof("Cluster %s is deleted.", s.State.Name)
		return nil
	}
	spec.add(cmd)
	addFromTerraform(cmd, &fromTerraform)
	cmd.Flags().BoolVarP(&options.Yes, "yes", "y", false, "delete; without it the list is only shown")
	cmd.Flags().BoolVar(&options.Data, "delete-data", false, "also remove workload volumes, and etcd backups with their specs and keys")
	cmd.Flags().BoolVar(&options.AbandonUnreachable, "abandon-unreachable", false, "on metal, go on without the hosts that cannot be reached, and leave them as they are")
	cmd.Flags().StringVarP(&format, "output", "o", "text", "the list's form: text, json, markdown or mermaid")
	return cmd
}
