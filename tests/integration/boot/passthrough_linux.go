package boot

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"clusterctl/internal/node"
)

// passthroughRoutes sends a balancer's packets to the hub, unless the machine has its address.
func (s *Site) passthroughRoutes(i Instance) string {
	var script strings.Builder
	for _, address := range slices.SortedFunc(maps.Keys(i.Passthrough), netip.Addr.Compare) {
		if i.Passthrough[address] {
			fmt.Fprintf(&script, "ip route replace local %s dev eth0\n", address)
		} else {
			fmt.Fprintf(&script, "ip route replace %s via %s\n", address, s.Network.Gateway())
		}
	}
	return script.String()
}

// route gives each passthrough balancer's packets to one target, which keeps them while it is healthy.
func (s *Site) route(ctx context.Context, balancers []Balancer) error {
	done := map[netip.Addr]bool{}
	for _, b := range balancers {
		address := b.Address.Addr()
		if !b.ProbeFrom.IsValid() || done[address] || len(b.Targets) == 0 {
			continue
		}
		if _, known := s.routed[address]; !known {
			s.Listen(netip.AddrPortFrom(b.ProbeFrom, 0))
			s.routed[address] = netip.Addr{}
		}
		done[address] = true
		target := s.choose(ctx, b)
		if target == s.routed[address] {
			continue
		}
		s.routed[address] = target
		err := s.Network.Do(func() error {
			// A redirect would have a caller go past the hub, and miss the next change.
			return errors.Join(
				os.WriteFile("/proc/sys/net/ipv4/conf/all/send_redirects", []byte("0"), 0), os.WriteFile("/proc/sys/net/ipv4/conf/hub/send_redirects", []byte("0"), 0),
				netlink.RouteReplace(&netlink.Route{Dst: &net.IPNet{IP: address.AsSlice(), Mask: net.CIDRMask(32, 32)}, Gw: target.AsSlice()}),
			)
		})
		if err != nil {
			return fmt.Errorf("routing %s to %s: %w", address, target, err)
		}
	}
	return nil
}

// choose is stricter than a cloud: with no healthy target and no earlier one, the packets go nowhere.
func (s *Site) choose(ctx context.Context, b Balancer) netip.Addr {
	current := s.routed[b.Address.Addr()]
	var targets []netip.Addr
	for _, target := range b.Targets {
		targets = append(targets, netip.MustParseAddrPort(target.Address).Addr())
	}
	if slices.Contains(targets, current) {
		targets = slices.Insert(targets, 0, current)
	}
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
			defer cancel()
			return s.DialFrom(ctx, b.ProbeFrom, address)
		},
	}}
	for _, target := range targets {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("https://%s:%d/readyz", target, node.PortAPIServer), nil) // The URL is sound.
		if response, err := client.Do(request); err == nil {
			if response.Body.Close(); response.StatusCode == http.StatusOK {
				return target
			}
		}
	}
	return current
}
