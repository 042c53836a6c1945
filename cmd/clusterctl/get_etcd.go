package main

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"clusterctl/internal/operation"
	"clusterctl/internal/render"
)

func init() { register("get", newGetEtcd) }

func newGetEtcd(a *app) *cobra.Command {
	var format listFormat
	cmd := &cobra.Command{Use: "etcd [CLUSTER]", Short: "List the etcd members; this works with the API down", Args: cobra.MaximumNArgs(1)}
	cmd.RunE = a.onCluster(func(cmd *cobra.Command, s *operation.Session) error {
		members, err := s.Etcd(cmd.Context())
		if err != nil {
			return err
		}
		return printList(a, cmd, format, members, []string{"MEMBER", "INSTANCE", "ROLE", "VERSION", "LAG", "SIZE", "ALARMS", "STATUS"}, func(m operation.EtcdMember) []string {
			role, figures := "", make([]string, 4)
			if m.Leader {
				role = "leader"
			} else if m.Healthy {
				role = "follower"
			}
			if d := m.Database; d != nil {
				figures = []string{d.Version, strconv.FormatUint(d.Lag, 10), render.Bytes(d.Size), strings.Join(d.Alarms, ",")}
			}
			return append(append([]string{m.Name, m.Instance, role}, figures...), cmp.Or(m.Problem, "healthy"))
		})
	})
	format.add(cmd)
	return cmd
}
