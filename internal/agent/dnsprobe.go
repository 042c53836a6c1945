package agent

import (
	"context"
	"fmt"
	"net"
	"time"

	"clusterctl/internal/node"
)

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
