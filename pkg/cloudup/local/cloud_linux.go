package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"clusterctl/internal/bundle/layout"
	"clusterctl/internal/localcloud"
	"clusterctl/internal/machine"
	"clusterctl/internal/shell"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
	"clusterctl/pkg/tasks"
)

const (
	defaultRange     = "172.28.0.0/16"
	defaultVolumeGiB = 20
)

type cloud struct {
	cloudup.Scope
	host localcloud.Cloud

	networks  *tasks.Kind[network]
	balancers *tasks.Kind[apiBalancer]
	volumes   *tasks.Kind[volume]
	groups    *tasks.Kind[group]
}

// Connect also brings back a supervisor that has died, which is no change to the cluster: a cloud is always there.
func (provider) Connect(ctx context.Context, scope cloudup.Scope) (cloudup.Cloud, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("local clusters need root, to make namespaces and loop devices; run the command with sudo")
	}
	host, err := localcloud.For(scope.Cluster.Metadata.Name)
	if err != nil {
		return nil, err
	}
	c := &cloud{Scope: scope, host: host}
	c.networks, c.balancers, c.volumes, c.groups = c.networkKind(), c.balancerKind(), c.volumeKind(), c.groupKind()
	if _, err := c.read(); err == nil {
		_ = host.Revive(ctx) // Machines reports a failure, which must not stand in the way of a delete.
	}
	return c, nil
}

// read returns what exists, if it is ours.
func (c *cloud) read() (*localcloud.State, error) {
	s, err := c.host.Read()
	if err == nil && s.Owner != "" && s.Owner != c.ID {
		return nil, &cloudup.ForeignError{Resource: c.host.Dir}
	}
	return s, err
}

func (c *cloud) Kinds() []tasks.AnyKind {
	return []tasks.AnyKind{c.networks, c.balancers, c.volumes, c.groups}
}

func (c *cloud) Leftovers() []tasks.AnyKind { return nil }

func (c *cloud) Resolve(context.Context, apis.Pins) (model.Traits, error) {
	spec := &c.Cluster.Spec
	traits := model.Traits{SharedKernel: true, NoResolver: spec.Local.Isolated, MTU: machine.MTU, Architectures: map[string]string{}}
	problems := []error{c.checkStoreAndBundle(), checkSharedKernel("spec", spec.HostSettings)}
	if _, err := c.networkRange(); err != nil {
		problems = append(problems, err)
	}
	for _, g := range spec.InstanceGroups {
		traits.Architectures[g.Name] = runtime.GOARCH
		problems = append(problems, checkSharedKernel("group "+g.Name, g.HostSettings))
		for _, part := range g.AdditionalUserData {
			if part.Type != machine.ScriptType {
				problems = append(problems, fmt.Errorf("group %s: additionalUserData %s is %s, and local machines run only %s", g.Name, part.Name, part.Type, machine.ScriptType))
			}
		}
	}
	return traits, errors.Join(problems...)
}

func (c *cloud) checkStoreAndBundle() error {
	if store := c.State.Store.URL(); !strings.HasPrefix(store, "file://") {
		return fmt.Errorf("a local cluster needs a file:// state store, which its control plane mounts, and %s is none; change --state", store)
	}
	bundle := c.Cluster.Spec.Assets.Bundle
	if bundle == "" {
		return errors.New("a local cluster needs a bundle; run make assets, and name its folder with --assets, spec.assets.bundle or CLUSTERCTL_ASSETS")
	}
	if err := machine.CheckImage(filepath.Join(bundle, layout.RootFS)); err != nil {
		return fmt.Errorf("spec.assets.bundle: %w; run make assets", err)
	}
	return nil
}

// checkSharedKernel refuses the settings that would be the host's.
func checkSharedKernel(where string, settings apis.HostSettings) error {
	var problems []error
	if len(settings.KernelModules) > 0 {
		problems = append(problems, fmt.Errorf("%s: kernelModules: local machines share this host's kernel; load the modules on the host", where))
	}
	for name := range settings.Sysctls {
		if !strings.HasPrefix(name, "net.") {
			problems = append(problems, fmt.Errorf("%s: sysctls: local machines have only net.* of their own; set %s on the host", where, name))
		}
	}
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return errors.Join(problems...)
}

func (c *cloud) networkRange() (netip.Prefix, error) {
	text := cmp.Or(c.Cluster.Spec.NetworkCIDR, defaultRange)
	prefix, err := netip.ParsePrefix(text)
	if err != nil || !prefix.Addr().Is4() || prefix.Bits() > 26 {
		return prefix, fmt.Errorf("spec.networkCIDR: %s will not do for a local cluster; give an IPv4 range of /26 or more", text)
	}
	return prefix.Masked(), nil
}

// A worker asks the supervisor for the control plane's addresses, a JSON list.
const joinHosts = `join_hosts() {
  curl -fsS --noproxy '*' --unix-socket ` + localcloud.Socket + ` -X POST http://local/seeds | tr '[],"' ' '
}`

func (c *cloud) Build(g *tasks.Graph, m *model.Model) (tasks.Value, error) {
	prefix, err := c.networkRange()
	if err != nil {
		return tasks.Value{}, err
	}
	store, err := url.Parse(m.Store)
	if err != nil {
		return tasks.Value{}, err
	}
	fetchAgent := "fetch_agent() {\n  cp " + shell.Quote(store.Path) + `/"$AGENT_KEY" "$1"` + "\n}"

	hub := tasks.Add(g, c.networks, networkName, network{CIDR: prefix.String(), Isolated: m.Cluster.Spec.Local.Isolated})
	// Whoever names a mirror means to try it, so those machines start with nothing.
	sources := m.Cluster.Spec.Assets
	preinstalled := sources.FileRepository == "" && len(sources.FileMirrors) == 0 && sources.ContainerRegistry == ""
	for _, mg := range m.Groups {
		want := group{Role: mg.Role, Min: mg.MinSize, Max: mg.MaxSize, Bundle: sources.Bundle, Preinstalled: preinstalled, Fingerprint: string(mg.Fingerprint)}
		fetch, after := joinHosts, []tasks.Handle{hub}
		if mg.Role == apis.RoleControlPlane {
			// Only this cluster's folder: the store may hold other clusters, and by default the user's other state.
			fetch, want.Store = fetchAgent, filepath.Join(store.Path, m.StorePrefix)
			after = append(after, tasks.Add(g, c.volumes, mg.Name, volume{GiB: cmp.Or(mg.EtcdVolume.Size, defaultVolumeGiB)}))
		}
		want.UserData = m.UserData(mg, model.BootOptions{Fetch: tasks.Text(fetch)})
		tasks.Add(g, c.groups, mg.Name, want, after...)
	}
	return tasks.Add(g, c.balancers, balancerName, apiBalancer{}, hub).Output("address"), nil
}
