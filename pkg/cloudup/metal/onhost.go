package metal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"clusterctl/internal/node"
	"clusterctl/internal/state"
	"clusterctl/pkg/apis"
)

// onHost is the agent's side.
type onHost struct {
	boot   node.Boot
	secret []byte
	// folder is the host's copy of the store. A worker has none.
	folder *state.Cluster
}

func (provider) Host(ctx context.Context, boot node.Boot) (node.Host, error) {
	secret, err := os.ReadFile(secretFile)
	h := &onHost{boot: boot, secret: secret}
	if err != nil || boot.Store == "" {
		return h, err
	}
	store, err := state.Open(ctx, boot.Store)
	h.folder = state.ForCluster(store, boot.Cluster)
	return h, err
}

func (h *onHost) Self(ctx context.Context) (self node.Identity, err error) {
	name := h.boot.Settings[settingName]
	self = node.Identity{ID: machineID(name, node.Hash(h.secret)), Name: name, Group: h.boot.Group, OtherNames: strings.Fields(h.boot.Settings[settingOtherNames])}
	if given := h.boot.Settings[settingAddress]; given != "" {
		self.Address, err = netip.ParseAddr(given)
		return self, err
	}
	seeds, err := h.Seeds(ctx)
	if err != nil || len(seeds) == 0 {
		return self, errors.Join(errors.New("no control-plane host is known"), err)
	}
	// Connecting a UDP socket sends nothing, and makes the kernel choose the route.
	conn, err := net.Dial("udp4", net.JoinHostPort(seeds[0], strconv.Itoa(node.PortJoin)))
	if err != nil {
		return self, err
	}
	defer conn.Close()
	self.Address = conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
	slog.Info("chose the node address, since the route to the control plane leaves from there", "address", self.Address)
	return self, nil
}

func (*onHost) Seeds(context.Context) ([]string, error) {
	text, err := os.ReadFile(seedsFile)
	return strings.Fields(string(text)), err
}

// proof holds the host's secret itself. It goes only to a server that the cluster's CA vouches for, which could sign anything anyway.
type proof struct {
	Name   string `json:"name"`
	Secret []byte `json:"secret"`
}

func (h *onHost) Prove(context.Context, []byte) (string, error) {
	text, _ := node.Encode(proof{h.boot.Settings[settingName], h.secret})
	return string(text), nil
}

func (h *onHost) Verify(ctx context.Context, text string, _ []byte, _ netip.Addr) (node.Identity, error) {
	var p proof
	if json.Unmarshal([]byte(text), &p) != nil {
		return node.Identity{}, errors.New("the proof cannot be read")
	}
	r, err := readRoster(ctx, h.folder)
	if err != nil {
		return node.Identity{}, err
	}
	m, known := r.Hosts[p.Name]
	if invited, open := r.Invitations[p.Name]; open && !known {
		used, _, err := state.Read[enrolment](ctx, h.folder, invited.recordKey())
		m, known = used.Member, err == nil
	}
	if !known || m.Role != apis.RoleNode || m.SecretHash != node.Hash(p.Secret) {
		return node.Identity{}, fmt.Errorf("this control-plane host knows no worker %q with that secret", p.Name)
	}
	return node.Identity{ID: machineID(p.Name, m.SecretHash), Name: p.Name, Group: m.Group, Address: m.Address, OtherNames: m.OtherNames}, nil
}

func (h *onHost) Enrol(ctx context.Context, e node.Enrolment, remote netip.Addr) error {
	r, err := readRoster(ctx, h.folder)
	if err != nil {
		return err
	}
	const again = "get a new script with: clusterctl get join-script"
	invited := r.Invitations[e.Name]
	switch {
	case invited.TokenHash != node.Hash([]byte(e.Token)) || invited.By != h.boot.Group:
		return fmt.Errorf("this token has been used, or is not one for %q; %s", e.Name, again)
	case time.Now().After(invited.Expires):
		return fmt.Errorf("this token expired at %s; %s", invited.Expires.Format(time.RFC3339), again)
	case len(e.SecretHash) != len(invited.TokenHash) || strings.Trim(e.SecretHash, "0123456789abcdef") != "":
		return errors.New("the secret's hash is not a SHA-256")
	}
	joined := member{Group: invited.Group, Role: apis.RoleNode, Address: remote, SecretHash: e.SecretHash, Since: time.Now().UTC().Truncate(time.Second)}
	_, err = h.folder.Write(ctx, invited.recordKey(), enrolment{Member: joined}, state.IfAbsent)
	if errors.Is(err, state.ErrConflict) {
		return errors.New("this token has been used; " + again)
	}
	return err
}

func (h *onHost) Standing(ctx context.Context) (node.Standing, error) {
	r, err := readRoster(ctx, h.folder)
	return node.Standing{Dismissed: r.Dismissed, Store: r.Store}, err
}

func (*onHost) ClaimVolume(context.Context) (string, error) { return "", nil }

func (h *onHost) Members(ctx context.Context) (map[string]netip.Addr, error) {
	r, err := readRoster(ctx, h.folder)
	members := map[string]netip.Addr{}
	for _, name := range r.controlPlane() {
		members[name] = r.Hosts[name].Address
	}
	return members, err
}
