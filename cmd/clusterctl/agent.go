package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"clusterctl/internal/agent"
)

func init() { register("", newAgent) }

func newAgent(*app) *cobra.Command {
	cmd := &cobra.Command{Use: "agent", Short: "Run a machine's part; systemd starts it", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return agent.Run(cmd.Context(), slog.New(slog.NewTextHandler(os.Stderr, nil)))
	}}
	cmd.AddCommand(&cobra.Command{Use: "reset", Short: "Undo the agent's work; a metal host's reset.sh runs it", Hidden: true, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return agent.Reset(cmd.Context())
	}})
	return cmd
}
