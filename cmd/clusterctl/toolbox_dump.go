package main

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"clusterctl/internal/files"
	"clusterctl/internal/operation"
)

func init() { register("toolbox", newDump) }

func newDump(a *app) *cobra.Command {
	var options operation.SSHOptions
	var path string
	cmd := &cobra.Command{Use: "dump [CLUSTER]", Short: "Write an archive of logs and status, without secrets", Args: cobra.MaximumNArgs(1)}
	cmd.RunE = a.onCluster(func(cmd *cobra.Command, s *operation.Session) error {
		var archive bytes.Buffer
		if err := s.Dump(cmd.Context(), &archive, options); err != nil {
			return err
		}
		path = cmp.Or(path, s.State.Name+"-dump.tar.gz")
		if err := files.Replace(path, &archive, 0o600); err != nil {
			return err
		}
		a.progress.Close()
		_, err := fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	})
	addSSHFlags(cmd, &options)
	cmd.Flags().StringVar(&path, "out", "", "the archive to write (default: CLUSTER-dump.tar.gz)")
	return cmd
}
