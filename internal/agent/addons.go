package agent

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"clusterctl/internal/addons"
	"clusterctl/internal/node"
	"clusterctl/internal/state"
)

// installAddons falls to the agent of etcd's leader, so that one machine does it at a time.
func (c *controlPlane) installAddons(ctx context.Context) {
	var done string
	for failures := 0; pause(ctx, 200*time.Millisecond+min(time.Duration(failures)*time.Second, 30*time.Second), nil); {
		d, _ := c.directions.get()
		hash := cmp.Or(d.assignments.Addons, d.target.Addons)
		// A restore brings back whatever was installed then.
		wanted := fmt.Sprint(hash, d.assignments.EtcdGeneration)
		if !c.member.Status().Leader {
			done, failures = "", 0
			c.addons.set(nil)
			continue
		}
		if hash == "" || wanted == done || probe(ctx, kubernetesPods[0].healthURL) != nil {
			continue
		}
		status := &node.AddonsStatus{Installed: hash}
		if err := c.install(ctx, hash); err != nil {
			c.log.Warn("installing the addons", "problem", err)
			status, done = &node.AddonsStatus{Error: err.Error()}, ""
			failures++
		} else {
			done, failures = wanted, 0
		}
		c.addons.set(status)
	}
}

func (c *controlPlane) install(ctx context.Context, hash string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	go func() {
		for c.member.Status().Leader && pause(ctx, time.Second, nil) {
			continue
		}
		cancel()
	}()
	set, _, err := state.Read[node.Addons](ctx, c.folder, node.RevisionKey(hash))
	if err != nil {
		return err
	}
	config, err := restConfig(node.AgentPKI + "/kubeconfig")
	if err != nil {
		return err
	}
	return addons.Install(ctx, config, set, c.log)
}

// probeDNS resolves names as a pod would: through the DNS Service's address, kube-proxy and the pod network.
func (c *controlPlane) probeDNS(ctx context.Context) {
	for wait := time.Duration(0); pause(ctx, wait, nil); {
		wait = 500 * time.Millisecond
		report, _ := c.report.get()
		revision, err := c.Revision(ctx, report.Revision)
		if err != nil || revision.DNSProbe == nil || !report.Healthy {
			continue
		}
		status := &node.DNSStatus{}
		if err := resolve(ctx, revision.DNSProbe); err != nil {
			status.Error = err.Error()
		} else {
			wait = 5 * time.Second
		}
		c.dns.set(status)
	}
}

func resolve(ctx context.Context, probe *node.DNSProbe) error {
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(probe.Server, "53"))
	}}
	for _, name := range probe.Names {
		// One lost packet is no fault.
		for try := 1; ; try++ {
			asking, cancel := context.WithTimeout(ctx, time.Second)
			_, err := resolver.LookupIP(asking, "ip4", name+".")
			cancel()
			if err == nil {
				break
			}
			if try == 2 {
				return fmt.Errorf("%s does not resolve at %s", name, probe.Server)
			}
		}
	}
	return nil
}
