package gce

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"clusterctl/internal/node"
	"clusterctl/internal/state"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/model"
	"clusterctl/pkg/tasks"
)

// builder adds one cluster's tasks to a graph. Its members hold what later steps refer to.
type builder struct {
	*cloud
	graph *tasks.Graph
	model *model.Model
	errs  []error

	network tasks.Value
	subnets map[string]tasks.Value
	emails  map[apis.Role]tasks.Value
	// needs holds what a role's machines must find in place: permissions and a way out.
	needs map[apis.Role][]tasks.Handle
}

func (c *cloud) Build(g *tasks.Graph, m *model.Model) (tasks.Value, error) {
	b := &builder{cloud: c, graph: g, model: m, subnets: map[string]tasks.Value{}, emails: map[apis.Role]tasks.Value{}, needs: map[apis.Role][]tasks.Handle{}}
	b.addNetwork()
	b.addFirewalls()
	b.addIdentities()
	inside := b.addAddress(schemeInternal)
	members, groups := b.addMachines(inside)
	// A passthrough balancer cannot change the port.
	api := tasks.Concat(b.addBalancers(inside, members), tasks.Text(":"+strconv.Itoa(node.PortAPIServer)))
	c.outputs = attrs{
		"cluster_name": c.name, "project": c.project, "region": c.region, "network_id": b.network, "subnet_ids": b.subnets,
		"service_accounts": b.emails, "instance_groups": groups, "api_address": api,
	}
	return api, errors.Join(b.errs...)
}

func (c *cloud) networkID(name string) string { return c.idIn("global/networks", name) }

func (c *cloud) subnetID(name string) string { return c.idIn("regions", c.region, "subnetworks", name) }

const networkTask = "network"

func (b *builder) addNetwork() {
	b.network = tasks.Text(b.networkID(b.networkName()))
	if b.spec.NetworkID == "" {
		b.network = tasks.Add(b.graph, b.kinds.network, networkTask, network{b.networkName()}).ID()
	}
	translated := map[string][]tasks.Value{}
	for _, s := range b.spec.Subnets {
		if b.subnets[s.Name] = tasks.Text(b.subnetID(b.subnetName(s))); s.ID != "" {
			continue
		}
		b.subnets[s.Name] = tasks.Add(b.graph, b.kinds.subnet, s.Name, subnet{name: b.subnetName(s), cidr: s.CIDR, network: b.network, googleAccess: true}).ID()
		if s.Type == apis.SubnetPrivate && s.Egress != apis.EgressExternal {
			translated[s.Name] = []tasks.Value{b.subnets[s.Name]}
		}
	}
	if len(translated) > 0 {
		const task = "nat"
		r := tasks.Add(b.graph, b.kinds.router, task, router{name: b.named(task), network: b.network})
		way := tasks.Add(b.graph, b.kinds.nat, task, nat{b.named(task), flatten(translated, slices.Clone[[]tasks.Value])}, r)
		for role := range roleWords {
			b.needs[role] = append(b.needs[role], way)
		}
	}
}

var healthProbes = []string{"35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22"}

// addFirewalls makes one rule for each pair of roles, and one for each purpose, role and IP family of the access lists.
func (b *builder) addFirewalls() {
	rules := map[string]firewall{}
	for _, r := range b.model.Firewall {
		// The balancer passes packets on as they are: its clients reach the machines, and its own traffic is the probes.
		if r.To == model.Balancer {
			r.To, r.FromPort, r.ToPort = model.ControlPlane, node.PortAPIServer, node.PortAPIServer
		}
		from, to := apis.Role(r.From), apis.Role(r.To)
		var ranges, tags []string
		task := r.Purpose + "-to-" + roleWords[to]
		switch {
		case r.From == model.Balancer:
			task, ranges = "probes-to-"+roleWords[to], healthProbes
		case r.From != "":
			task, tags = roleWords[from]+"-to-"+roleWords[to], []string{b.ofRole(from)}
		case strings.Contains(r.Source, ":"):
			task, ranges = task+"-ipv6", []string{r.Source}
		default:
			ranges = []string{r.Source}
		}
		allow := r.Protocol
		if r.FromPort != 0 {
			allow += ":" + strconv.Itoa(r.FromPort)
		}
		if r.ToPort != r.FromPort {
			allow += "-" + strconv.Itoa(r.ToPort)
		}
		rules[task] = firewall{
			name: b.named(task), network: b.network, sourceTags: tags, targetTags: []string{b.ofRole(to)},
			allow: distinct(append(rules[task].allow, allow)), sourceRanges: distinct(append(rules[task].sourceRanges, ranges...)),
		}
	}
	for task, rule := range rules {
		tasks.Add(b.graph, b.kinds.firewall, task, rule)
	}
}

// addIdentities gives a bastion no account at all.
func (b *builder) addIdentities() {
	const control = apis.RoleControlPlane
	give := func(kind *tasks.Kind[grant], holder apis.Role, what, target string, g grant) {
		g.member = tasks.Concat(tasks.Text("serviceAccount:"), b.emails[holder])
		b.needs[holder] = append(b.needs[holder], tasks.Add(b.graph, kind, grantTask(holder, what, target), g))
	}
	project, bucket := tasks.Text(b.project), tasks.Text(b.store.Host)
	for _, r := range []apis.Role{control, apis.RoleNode} {
		a := tasks.Add(b.graph, b.kinds.account, roleWords[r], account{id: b.ofRole(r)})
		b.emails[r] = a.Output("email")
		if b.pullsImages() {
			give(b.kinds.projectGrant, r, "images", "", grant{on: project, role: tasks.Text(rolePullImages)})
		}
		// Attaching a disk to a machine counts as acting as its account.
		give(b.kinds.accountGrant, control, "uses", roleWords[r], grant{on: a.ID(), role: tasks.Text(roleActAs)})
	}
	custom := tasks.Add(b.graph, b.kinds.role, roleWords[control], role{b.roleID(), b.permissions()})
	give(b.kinds.projectGrant, control, "compute", "", grant{on: project, role: custom.ID()})

	whole := "projects/_/buckets/" + b.store.Host
	under := func(folder string) string {
		return "resource.name.startsWith(" + strconv.Quote(whole+"/objects/"+b.objectName(b.model.StorePrefix+folder)) + ")"
	}
	// A listing is a request to the bucket, and cannot be held to a folder.
	give(b.kinds.bucketGrant, control, "reads", "", grant{on: bucket, role: tasks.Text(roleReadObjects), condition: "resource.name == " + strconv.Quote(whole) + " || " + under("")})
	give(b.kinds.bucketGrant, control, "writes", "", grant{
		on: bucket, role: tasks.Text(roleWriteObjects), condition: under(state.StatusPrefix) + " || " + under(state.EtcdPrefix) + " || " + under(state.BackupsPrefix),
	})
}

var unfitForLabel = regexp.MustCompile(`[^a-z0-9_-]`)

func asLabel(text string) string { return unfitForLabel.ReplaceAllString(strings.ToLower(text), "-") }

// labels spells the user's as GCE demands.
func (b *builder) labels(given map[string]string) map[string]string {
	labels := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if _, taken := labels[asLabel(key)]; taken && len(b.errs) == 0 {
			b.errs = append(b.errs, fmt.Errorf("cloudLabels: GCE spells both %s and another key as %s; rename one of them", key, asLabel(key)))
		}
		labels[asLabel(key)] = asLabel(given[key])
	}
	return labels
}

func balancerTask(scheme string) string { return "api-" + strings.ToLower(scheme) }

// balancerSubnet does not depend on the order of the groups.
func (b *builder) balancerSubnet(scheme string) tasks.Value {
	if scheme != schemeInternal {
		return tasks.Value{}
	}
	first := slices.MinFunc(b.model.WithRole(apis.RoleControlPlane), func(x, y *model.Group) int { return strings.Compare(x.Name, y.Name) })
	return b.subnets[first.Subnets[0].Name]
}

func (b *builder) addAddress(scheme string) tasks.Value {
	task := balancerTask(scheme)
	return tasks.Add(b.graph, b.kinds.address, task, address{name: b.named(task), scheme: scheme, subnet: b.balancerSubnet(scheme), labels: b.labels(b.spec.CloudLabels)}).Output("address")
}

// addBalancers returns the API's name or address. There is always an internal balancer: new workers
// find the join service at it, and so need no right to list the project's machines and their metadata.
func (b *builder) addBalancers(inside tasks.Value, members []tasks.Value) tasks.Value {
	check := tasks.Add(b.graph, b.kinds.healthCheck, "api", healthCheck{b.named("api"), probe{node.PortAPIServer, "/readyz"}}).ID()
	add := func(scheme string, ip tasks.Value, records []string, ports ...string) tasks.Handle {
		task := balancerTask(scheme)
		service := tasks.Add(b.graph, b.kinds.backend, task, backend{name: b.named(task), scheme: scheme, healthCheck: check, groups: members, records: records})
		tasks.Add(b.graph, b.kinds.forwardingRule, task, forwardingRule{
			name: b.named(task), scheme: scheme, ip: ip, backend: service.ID(), subnet: b.balancerSubnet(scheme), ports: ports, labels: b.labels(b.spec.CloudLabels),
		})
		return service
	}
	port, ip := strconv.Itoa(node.PortAPIServer), inside
	if b.spec.API.LoadBalancer.Type != apis.Internal {
		ip = b.addAddress(schemeExternal)
		add(schemeExternal, ip, nil, port)
	}
	name := record{zone: b.dnsZone, name: b.spec.API.PublicName + ".", ips: []tasks.Value{ip}, ttl: recordTTL}
	var noted []string
	if name.zone != "" {
		noted = []string{name.place()}
	}
	service := add(schemeInternal, inside, noted, strconv.Itoa(node.PortJoin), port)
	if name.zone == "" {
		return ip
	}
	tasks.Add(b.graph, b.kinds.record, name.place(), name, service)
	return tasks.Text(b.spec.API.PublicName)
}
