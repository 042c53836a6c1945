package apis

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"clusterctl/internal/yamltree"
)

const (
	maxControlPlane = 9
	maxGroupSize    = 5000
	maxNameLength   = 63
)

// name checks the name of a group, subnet or host, which ends up in labels and in the names of resources.
func (v *validator) name(path, name string) {
	if len(name) > maxNameLength || len(validation.IsDNS1123Subdomain(name)) > 0 {
		v.fail(path, "%q is not a valid name; use at most %d lower-case letters, digits, hyphens and dots, with a letter or digit at each end", name, maxNameLength)
	}
}

func (v *validator) groups() {
	if len(v.spec.InstanceGroups) > maxGroups {
		v.fail("spec.instanceGroups", "there are more than %d instance groups, which is the limit; merge some", maxGroups)
		return
	}
	names, hosts := map[string]bool{}, map[string]bool{}
	for i := range v.spec.InstanceGroups {
		g, path := &v.spec.InstanceGroups[i], groupPath(i)
		if v.required(path+".name", g.Name, "nodes") {
			v.name(path+".name", g.Name)
			v.unique(path+".name", g.Name, names)
		}
		if g.Role == "" {
			v.fail(path+".role", "is required; write ControlPlane, Node or Bastion")
		}
		if g.Role == RoleBastion && (v.spec.CloudProvider == Local || v.spec.CloudProvider == Metal) {
			v.fail(path+".role", "the %s provider has no bastions; remove the group", v.spec.CloudProvider)
		}
		v.sizes(path, g)
		v.placement(path, g)
		v.metalHosts(path, g, hosts)
		v.labelsAndTaints(path, g)
		v.machines(path, g)
		v.roleFields(path, g)
	}
	v.controlPlane(names)
}

func (v *validator) sizes(path string, g *InstanceGroup) {
	if g.MinSize == nil || g.MaxSize == nil {
		v.fail(path+".minSize", "is required; set minSize and maxSize")
		return
	}
	switch least, most := g.Sizes(); {
	case least < 0 || most < 0:
	case least > most:
		v.fail(path+".minSize", "%d is above maxSize %d; lower it, or raise maxSize", least, most)
	case most > maxGroupSize:
		v.fail(path+".maxSize", "%d is more machines than Kubernetes supports; write at most %d", most, maxGroupSize)
	case g.Role == RoleControlPlane && least != most:
		v.fail(path+".maxSize", "each control-plane machine is an etcd member, so the group cannot scale; make minSize and maxSize equal")
	case v.spec.CloudProvider == Metal && (least != len(g.Hosts) || most != len(g.Hosts)):
		v.fail(path+".hosts", "lists %d hosts for a size of %d to %d; list every machine under hosts, and leave minSize and maxSize out", len(g.Hosts), least, most)
	}
}

// member is a control-plane machine, and so an etcd member.
type member struct {
	name, subnet, zone string
	group              int
	volume             Volume
}

// members deals out a control plane as pkg/model does.
func members(spec *ClusterSpec) []member {
	var all []member
	for index, g := range spec.InstanceGroups {
		if g.Role != RoleControlPlane || g.MinSize == nil {
			continue
		}
		for i := range min(*g.MinSize, maxControlPlane+1) {
			m := member{name: g.Name, group: index, volume: g.EtcdVolume.over(spec.Etcd.Volume)}
			if len(g.Hosts) > 0 {
				m.name = g.Hosts[i%len(g.Hosts)].Name
			} else if i > 0 {
				m.name = fmt.Sprintf("%s-%d", g.Name, i+1)
			}
			if len(g.Subnets) > 0 {
				m.subnet = g.Subnets[i%len(g.Subnets)]
			}
			if spec.CloudProvider == AWS {
				m.zone = spec.subnet(m.subnet).Zone
			} else if len(g.Zones) > 0 && spec.CloudProvider == GCE {
				m.zone = g.Zones[i%len(g.Zones)]
			}
			all = append(all, m)
		}
	}
	return all
}

// subnet returns the zero value if there is none of that name.
func (spec *ClusterSpec) subnet(name string) Subnet {
	if i := slices.IndexFunc(spec.Subnets, func(s Subnet) bool { return s.Name == name }); i >= 0 {
		return spec.Subnets[i]
	}
	return Subnet{}
}

func (v *validator) controlPlane(groupNames map[string]bool) {
	groups := v.spec.InstanceGroups
	hasBadRoleOrSize := slices.ContainsFunc(groups, func(g InstanceGroup) bool {
		return g.Role != RoleNode && g.Role != RoleBastion && (g.Role != RoleControlPlane || g.MinSize == nil || g.MaxSize == nil || *g.MinSize != *g.MaxSize || *g.MinSize < 0)
	})
	if len(groups) == 0 || hasBadRoleOrSize {
		return
	}
	all := members(v.spec)
	path := "spec.instanceGroups"
	if first := slices.IndexFunc(groups, func(g InstanceGroup) bool { return g.Role == RoleControlPlane }); first >= 0 {
		path = groupPath(first) + ".minSize"
	}
	switch {
	case len(all) == 0:
		v.fail(path, "the cluster has no control-plane machine; give it a group with role ControlPlane and a size of 1, 3 or 5")
	case len(all) > maxControlPlane:
		v.fail(path, "the cluster has more than %d control-plane machines, which only slows etcd; use 3 or 5", maxControlPlane)
	case len(all)%2 == 0:
		v.fail(path, "the cluster has %d control-plane machines, and etcd needs an odd number; use %d or %d", len(all), len(all)-1, len(all)+1)
	}
	for _, m := range all {
		switch g := groups[m.group]; {
		case m.name == g.Name:
		case groupNames[m.name]:
			v.fail(groupPath(m.group)+".name", "a machine of this group is called %s, and so is another group; rename one of them", m.name)
		case len(m.name) > maxNameLength && len(g.Name) <= maxNameLength:
			v.fail(groupPath(m.group)+".name", "a machine of this group is called %s, which is longer than %d characters; shorten the name", m.name, maxNameLength)
		}
	}
}

func (v *validator) placement(path string, g *InstanceGroup) {
	if !v.spec.CloudProvider.isCloud() || len(v.spec.Subnets) > maxSubnets {
		return
	}
	if len(g.Subnets) > maxSubnets || len(g.Zones) > maxSubnets {
		v.fail(path, "names more than %d subnets or zones, which is the limit; name each once", maxSubnets)
		return
	}
	if len(g.Subnets) == 0 && len(v.spec.Subnets) > 0 && v.spec.CloudProvider == AWS {
		v.fail(path+".subnets", "no subnet suits this group; name one, or add one in its zones (a bastion needs a Utility or Public one)")
	}
	if len(g.Subnets) > 1 && v.spec.CloudProvider != AWS {
		v.fail(path+".subnets", "on %s a subnet spans the region, and a group lies in one; keep one", v.spec.CloudProvider)
	}
	var known, subnetZones []string
	for _, subnet := range v.spec.Subnets {
		known = append(known, subnet.Name)
	}
	for i, name := range g.Subnets {
		if !slices.Contains(known, name) {
			v.fail(yamltree.Item(path+".subnets", i), "there is no subnet %q; add it to spec.subnets, or write %s", name, join(known, "or"))
		}
		subnetZones = append(subnetZones, v.spec.subnet(name).Zone)
	}
	for i, zone := range g.Zones {
		zonePath := yamltree.Item(path+".zones", i)
		v.zone(zonePath, zone)
		isPlaced := len(subnetZones) == 0 || slices.Contains(subnetZones, "") || slices.Contains(subnetZones, zone)
		if v.spec.CloudProvider == AWS && !isPlaced && g.Role != RoleControlPlane {
			v.fail(zonePath, "none of the group's subnets is in %s; on aws subnets choose the zones, so add one or remove zones", zone)
		}
	}
	for i, zone := range subnetZones {
		if v.spec.CloudProvider == AWS && len(g.Zones) > 0 && zone != "" && !slices.Contains(g.Zones, zone) {
			v.fail(yamltree.Item(path+".subnets", i), "lies in %s, which is not among the group's zones; on aws subnets choose the zones, so remove zones", zone)
		}
	}
}

func (v *validator) labelsAndTaints(path string, g *InstanceGroup) {
	const (
		keyRule   = "use at most 63 letters, digits and -_. with a letter or digit at each end, after an optional prefix such as example.com/"
		valueRule = "use at most 63 letters, digits and -_. with a letter or digit at each end"
	)
	for _, key := range sortedKeys(g.NodeLabels) {
		if value := g.NodeLabels[key]; len(validation.IsQualifiedName(key)) > 0 {
			v.fail(path+".nodeLabels."+key, "is not a valid label key; %s", keyRule)
		} else if len(validation.IsValidLabelValue(value)) > 0 {
			v.fail(path+".nodeLabels."+key, "%q is not a valid label value; %s", value, valueRule)
		}
	}
	seen := map[string]bool{}
	for i, taint := range g.Taints {
		path := yamltree.Item(path+".taints", i)
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		switch {
		case !slices.Contains([]string{"NoSchedule", "PreferNoSchedule", "NoExecute"}, effect):
			v.fail(path, "%q is not a taint; write key=value:Effect, where the effect is NoSchedule, PreferNoSchedule or NoExecute", taint)
		case len(validation.IsQualifiedName(key)) > 0:
			v.fail(path, "%q is not a valid taint key; %s", key, keyRule)
		case len(validation.IsValidLabelValue(value)) > 0:
			v.fail(path, "%q is not a valid taint value; %s", value, valueRule)
		default:
			v.unique(path, key+":"+effect, seen)
		}
	}
}

// roleFields refuses the fields that a group's role would leave without effect.
func (v *validator) roleFields(path string, g *InstanceGroup) {
	if g.Role != RoleControlPlane && g.EtcdVolume != (Volume{}) {
		v.fail(path+".etcdVolume", "only a ControlPlane group has etcd volumes; remove it")
	}
}
