package digitalocean

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/model"
	"clusterctl/pkg/tasks"
)

const (
	defaultEtcdGiB, maxVolumeGiB = 20, 16384
	// maxUserData keeps room, of the 64 KiB allowed, for the CA certificates, which a plan may not know.
	maxUserData = 60 << 10
	everyone    = "0.0.0.0/0"
)

// builder adds one cluster's tasks to a graph. Its fields hold what later steps refer to.
type builder struct {
	*cloud
	graph *tasks.Graph
	model *model.Model

	vpc             tasks.Value
	tags            map[string]tasks.Handle
	apiLB, joinLB   tasks.Handle
	stateKey        tasks.Handle
	firewallsByRole map[apis.Role]tasks.Handle
}

func (c *cloud) Build(g *tasks.Graph, m *model.Model) (tasks.Value, error) {
	b := &builder{cloud: c, graph: g, model: m, vpc: tasks.Text(c.spec.NetworkID), tags: map[string]tasks.Handle{}, firewallsByRole: map[apis.Role]tasks.Handle{}}
	if c.spec.NetworkID == "" {
		b.vpc = tasks.Add(g, c.kinds.vpc, vpcTask, vpc{c.vpcName(), c.spec.Region, c.spec.NetworkCIDR}).ID()
	}
	b.stateKey = tasks.Add(g, c.kinds.spacesKey, spacesTask, spacesKey{[]string{c.store.Host + " " + string(godo.SpacesKeyReadWrite)}})
	address := b.balancers()
	b.firewalls()
	c.outputs = attrs{"cluster_name": c.name, "region": c.spec.Region, "vpc_id": b.vpc, "api_address": address, "api_load_balancer_ip": b.apiLB.Output("ip")}
	return address, b.machines()
}

// tag adds a tag's task the first time that it is asked for.
func (b *builder) tag(what string) tasks.Handle {
	if _, added := b.tags[what]; !added {
		b.tags[what] = tasks.Add(b.graph, b.kinds.tag, tagTask(what), tag{b.mark(what)})
	}
	return b.tags[what]
}

// balancers adds both balancers and the record, and returns the name that people reach the API by.
func (b *builder) balancers() tasks.Value {
	network := godo.LoadBalancerNetworkTypeExternal
	if b.spec.API.LoadBalancer.Type == apis.Internal {
		network = godo.LoadBalancerNetworkTypeInternal
	}
	api := newBalancer(network, node.PortBalancer, node.PortAPIServer, godo.HealthCheck{Protocol: "https", Path: "/readyz"})
	// The balancer has no IPv6 address, so such a range admits nobody.
	allowed := where(sortedSet(b.spec.KubernetesAPIAccess), func(source string) bool { return !strings.Contains(source, ":") })
	if len(allowed) == 0 {
		api.deny = []string{"cidr:" + everyone}
	} else if !slices.Contains(allowed, everyone) {
		api.allow = mapped(allowed, func(source string) string { return "cidr:" + source })
	}
	add := func(task string, want balancer) tasks.Handle {
		want.vpc, want.tag = b.vpc, b.tag(tagServing).ID()
		return tasks.Add(b.graph, b.kinds.balancer, task, want)
	}
	b.apiLB = add(apiTask, api)
	b.joinLB = add(joinTask, newBalancer(godo.LoadBalancerNetworkTypeInternal, node.PortJoin, node.PortJoin, godo.HealthCheck{Protocol: "tcp"}))
	if b.spec.API.DNSZone == "" {
		return b.apiLB.Output("ip")
	}
	name := plainDomain(b.spec.API.PublicName)
	tasks.Add(b.graph, b.kinds.record, name, record{plainDomain(b.spec.API.DNSZone), b.apiLB.Output("ip"), recordTTL})
	return tasks.Text(name)
}

var protocols = []string{"tcp", "udp", "icmp"}

func (b *builder) firewalls() {
	for _, role := range []apis.Role{apis.RoleControlPlane, apis.RoleNode, apis.RoleBastion} {
		if role == apis.RoleBastion && len(b.model.WithRole(role)) == 0 {
			continue
		}
		want := firewall{tags: []tasks.Value{b.tag(roleTag(role)).ID()}}
		for _, r := range b.model.Firewall {
			if r.To == model.Party(role) {
				want.inbound = append(want.inbound, b.linesOf(r)...)
			}
		}
		if role == apis.RoleControlPlane {
			want.inbound = append(want.inbound, ruleLine("tcp", fmt.Sprint(node.PortJoin), peerBalancers, b.joinLB.ID()))
		}
		slices.SortFunc(want.inbound, func(a, b tasks.Value) int { return strings.Compare(a.String(), b.String()) })
		want.inbound = slices.CompactFunc(want.inbound, func(a, b tasks.Value) bool { return a.String() == b.String() })
		// With no outbound rule, nothing may leave.
		for _, protocol := range protocols {
			want.outbound = append(want.outbound, ruleLine(protocol, allPorts, peerAddresses, tasks.Text(everyone)), ruleLine(protocol, allPorts, peerAddresses, tasks.Text("::/0")))
		}
		b.firewallsByRole[role] = tasks.Add(b.graph, b.kinds.firewall, partyNames[model.Party(role)], want)
	}
}

func (b *builder) linesOf(r model.Rule) []tasks.Value {
	kind, peer := peerAddresses, tasks.Text(r.Source)
	switch prefix, err := netip.ParsePrefix(r.Source); {
	case r.From == model.Balancer:
		kind, peer = peerBalancers, b.apiLB.ID()
	case r.From != "":
		kind, peer = peerTags, b.tag(roleTag(apis.Role(r.From))).ID()
	case err == nil:
		peer = tasks.Text(prefix.Masked().String())
	}
	if r.Protocol == "all" {
		return mapped(protocols, func(protocol string) tasks.Value { return ruleLine(protocol, allPorts, kind, peer) })
	}
	return []tasks.Value{ruleLine(r.Protocol, fmt.Sprintf("%d-%d", r.FromPort, r.ToPort), kind, peer)}
}

// machines adds each group, and each etcd member's volume. No droplet starts before its firewall exists.
func (b *builder) machines() error {
	var keys []tasks.Value
	if existing := b.existingKey; existing.Fingerprint != "" {
		keys = tasks.Texts(existing.Fingerprint)
		if b.spec.SSHKeyName == "" && strings.HasPrefix(existing.Name, markPrefix) {
			b.tag(tagBorrows + strconv.Itoa(existing.ID))
		}
	} else if key := withoutComment(b.spec.SSHPublicKey); key != "" {
		keys = append(keys, tasks.Add(b.graph, b.kinds.sshKey, sshTask, sshKey{key}).Output("fingerprint"))
	}
	var refusals []error
	for _, g := range b.model.Groups {
		labels := labelTags(g.CloudLabels)
		want := group{
			template: template{MinSize: g.MinSize, MaxSize: g.MaxSize, Role: g.Role, Size: g.Spec.MachineType, Image: g.Image, Fingerprint: g.Fingerprint, Labels: labels},
			vpc:      b.vpc, sshKeys: keys, userData: b.model.UserData(g, b.bootOptions(g.Role)),
		}
		if size := len(want.userData.String()); size > maxUserData {
			refusals = append(refusals, fmt.Errorf("instance group %s: additionalUserData makes %d bytes of user data, and there is room for %d; move large content to files", g.Spec.Name, size, maxUserData))
		}
		after := []tasks.Handle{b.tag(tagCluster), b.tag(tagGroup + inTag(g.Name)), b.firewallsByRole[g.Role]}
		if g.Role == apis.RoleControlPlane {
			size := cmp.Or(g.EtcdVolume.Size, defaultEtcdGiB)
			if size > maxVolumeGiB {
				refusals = append(refusals, fmt.Errorf("spec.etcd.volume.size: a volume has at most %d GiB; ask for less", maxVolumeGiB))
			}
			after = append(after, tasks.Add(b.graph, b.kinds.volume, g.Name, volume{b.spec.Region, int64(size), append([]string{b.mark(tagCluster)}, labels...)}, b.tag(tagCluster)))
		}
		tasks.Add(b.graph, b.kinds.group, g.Name, want, after...)
	}
	return errors.Join(refusals...)
}
