package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"clusterctl/internal/operation"
)

func init() { register("backup", newBackupEtcd) }

func newBackupEtcd(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "etcd [CLUSTER]", Short: "Back etcd up to the state store now, and print the backup's name", Args: cobra.MaximumNArgs(1)}
	cmd.RunE = a.onCluster(func(cmd *cobra.Command, s *operation.Session) error {
		name, err := s.BackUp(cmd.Context())
		if err != nil {
			return err
		}
		a.progress.Close()
		_, err = fmt.Fprintln(cmd.OutOrStdout(), name)
		return err
	})
	cmd.Flags().BoolP("yes", "y", false, "not needed, since a backup changes no machine")
	return cmd
}
