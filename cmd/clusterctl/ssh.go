package main

import (
	"strings"

	"github.com/spf13/cobra"

	"clusterctl/internal/operation"
)

func init() { register("", newSSH) }

func addSSHFlags(cmd *cobra.Command, options *operation.SSHOptions) {
	cmd.Flags().StringVar(&options.User, "ssh-user", "", "the user on a cloud's machines (default: the stock image's)")
	cmd.Flags().StringVar(&options.IdentityFile, "private-key", "", "the SSH key for a cloud's machines (default: ssh's own choice)")
}

func newSSH(a *app) *cobra.Command {
	var options operation.SSHOptions
	cmd := &cobra.Command{Use: "ssh INSTANCE [-- COMMAND]", Short: "Open a shell on a machine, or run a command there", Args: cobra.MinimumNArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := a.session(cmd, nil, "")
		if err != nil {
			return err
		}
		streams := operation.Streams{In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
		return s.Shell(cmd.Context(), args[0], strings.Join(args[1:], " "), options, streams)
	}
	addSSHFlags(cmd, &options)
	return cmd
}
