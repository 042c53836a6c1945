package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
	"clusterctl/pkg/pki"
)

// maxTokenLifetime keeps a script that was left lying about from being of use.
const maxTokenLifetime = 24 * time.Hour

// JoinScript returns a script that lets one host into a group, once.
func (s *Session) JoinScript(ctx context.Context, group, host string, lifetime time.Duration) (script string, err error) {
	if len(host) > validation.DNS1123LabelMaxLength || len(validation.IsDNS1123Subdomain(host)) > 0 {
		return "", fmt.Errorf("--host: %q is not a Node's name; use at most 63 lower-case letters, digits, hyphens and dots, with a letter or digit at each end", host)
	}
	if lifetime < time.Second || lifetime > maxTokenLifetime {
		return "", fmt.Errorf("--ttl: %s will not do; give a time from 1s to %s", lifetime, maxTokenLifetime)
	}
	if !s.Exists() {
		return "", s.notFound()
	}
	if !s.HasHosts() {
		return "", fmt.Errorf("only metal hosts join by script; on %s, raise the group's size", s.current.Cluster.Spec.CloudProvider)
	}
	s.configOnly = true
	err = s.Locked(ctx, func(ctx context.Context) error {
		applied, err := s.applied(ctx)
		if err != nil {
			return err
		}
		p, err := s.build(ctx, Desired{Cluster: applied.Cluster, Pins: &applied.Pins, asApplied: true}, "")
		if err != nil {
			return err
		}
		g := p.model.Group(group)
		if g == nil || g.Role != apis.RoleNode {
			return fmt.Errorf("the applied spec has no group of workers called %q, and only workers join by script; see get instancegroups", group)
		}
		script, err = p.cloud.(cloudup.Inviter).Invite(ctx, cloudup.Invitation{
			Host: host, Lifetime: lifetime, Model: p.model, Group: g, CABundle: p.stored.keys.Keysets[pki.ClusterCA].Bundle(),
		})
		return err
	})
	return script, err
}

// HasHosts reports whether the cluster's machines are hosts, which nothing replaces.
func (s *Session) HasHosts() bool {
	return s.Exists() && s.current.Cluster.Spec.CloudProvider == apis.Metal
}

// Dismiss drains a host that joined by script, has it clean itself, and removes its Node. Without options.Yes it only checks.
func (s *Session) Dismiss(ctx context.Context, instance string, options RollOptions) error {
	if !options.Yes {
		_, _, err := s.findJoined(ctx, instance)
		return err
	}
	return s.Locked(ctx, func(ctx context.Context) error {
		m, g, err := s.findJoined(ctx, instance)
		if err != nil {
			return err
		}
		if options.CloudOnly {
			return s.cloud.Terminate(ctx, m, true)
		}
		client, err := s.kubernetes(ctx)
		if err != nil {
			return err
		}
		s.Progress.Step("Draining " + m.Name)
		if err = client.Mark(ctx, m.Name, true); err == nil {
			err = client.Drain(ctx, m.Name, options.DrainTimeoutOf(g))
		}
		if err != nil {
			return errors.Join(err, client.Mark(context.WithoutCancel(ctx), m.Name, false))
		}
		s.Progress.Step("Removing " + m.Name)
		if err := s.cloud.Terminate(ctx, m, true); err != nil {
			return err
		}
		return client.DeleteNode(ctx, m.Name)
	})
}

func (s *Session) findJoined(ctx context.Context, instance string) (cloudup.Machine, *model.Group, error) {
	machines, err := s.Machines(ctx)
	if err != nil {
		return cloudup.Machine{}, nil, err
	}
	m, err := findMachine(machines, instance)
	if err != nil {
		return m, nil, err
	}
	groups := model.Groups(s.current.Cluster)
	at := slices.IndexFunc(groups, func(g *model.Group) bool { return g.Name == m.Group })
	if at < 0 || m.Leaving {
		return m, nil, fmt.Errorf("%s has left the spec; update cluster --yes removes it", m.Name)
	}
	if slices.ContainsFunc(groups[at].Hosts, func(h apis.Host) bool { return h.Name == m.Name }) {
		return m, nil, fmt.Errorf("%s is listed in the spec; take it out there, and run update cluster --yes", m.Name)
	}
	return m, groups[at], nil
}
