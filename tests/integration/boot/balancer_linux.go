package boot

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"clusterctl/internal/balancer"
)

// Balancer is one port of a load balancer.
type Balancer struct {
	// Host is the name or address by which people reach it.
	Host string
	// Address is where it listens, and where its connections to targets come from.
	Address netip.AddrPort
	Ingress []Permit
	Targets []balancer.Backend
	// ProbeFrom makes it a passthrough balancer, whose health checks come from this address. Its targets
	// get the callers' own packets, still addressed to the balancer, and their firewalls take the place of Ingress.
	ProbeFrom netip.Addr
}

// frontend is a listener that drops the callers whom its balancer does not admit.
type frontend struct {
	net.Listener
	config atomic.Pointer[Balancer]
}

func (f *frontend) Accept() (net.Conn, error) {
	for {
		conn, err := f.Listener.Accept()
		if err != nil {
			return nil, err
		}
		b := f.config.Load()
		if slices.ContainsFunc(b.Ingress, func(p Permit) bool { return p.allowsTCP(remoteAddress(conn), int(b.Address.Port())) }) {
			return conn, nil
		}
		conn.Close()
	}
}

func (s *Site) balance(wanted []Balancer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	byName := map[string]Balancer{}
	clear(s.published)
	for _, b := range wanted {
		name := net.JoinHostPort(b.Host, strconv.Itoa(int(b.Address.Port())))
		if s.published[name] = b.Address; !b.ProbeFrom.IsValid() {
			byName[name] = b
		}
	}
	for name, f := range s.balancers {
		if _, kept := byName[name]; !kept {
			f.Close()
			delete(s.balancers, name)
		}
	}
	for name, b := range byName {
		if f := s.balancers[name]; f != nil {
			f.config.Store(&b)
			continue
		}
		listener, err := s.Network.Listen(b.Address)
		if err != nil {
			return err
		}
		s.t.Cleanup(func() { listener.Close() })
		f := &frontend{Listener: listener}
		f.config.Store(&b)
		s.balancers[name] = f
		go (&balancer.Balancer{
			Backends: func() []balancer.Backend { return f.config.Load().Targets },
			Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
				return s.DialFrom(ctx, b.Address.Addr(), address)
			},
		}).Serve(f)
	}
	return nil
}

// DialFrom connects from an address of the site's own: one that Listen or Office was given.
func (s *Site) DialFrom(ctx context.Context, from netip.Addr, address string) (conn net.Conn, err error) {
	err = s.Network.Do(func() error {
		conn, err = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: from.AsSlice()}}).DialContext(ctx, "tcp", address)
		return err
	})
	return conn, err
}

// Office returns the URL of a proxy on loopback, for HTTPS_PROXY. Through it
// people reach the site's balancers, and nothing else, from the given address.
func (s *Site) Office(from netip.Addr) string {
	s.Listen(netip.AddrPortFrom(from, 0))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		address, exists := s.published[r.Host]
		s.mu.Unlock()
		if !exists || r.Method != http.MethodConnect {
			http.Error(w, "no such balancer", http.StatusBadGateway)
			return
		}
		// A firewall answers nothing.
		ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
		defer cancel()
		server, err := s.DialFrom(ctx, from, address.String())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		_, _ = client.Write([]byte("HTTP/1.1 200 OK\r\n\r\n")) // Splice meets the same error.
		balancer.Splice(client, server)
	}))
	s.t.Cleanup(proxy.Close)
	return proxy.URL
}
