package apis

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"

	"clusterctl/internal/yamltree"
)

const (
	defaultAWSRegion  = "us-east-1"
	defaultEtcdGiB    = 20
	dnsAddressOrdinal = 10
)

// SetDefaults fills in what a spec leaves out. It depends on the spec alone, and a second call changes nothing.
// OS images are left to the providers, which pin them.
func SetDefaults(c *Cluster) {
	c.APIVersion, c.Kind = cmp.Or(c.APIVersion, APIVersion), cmp.Or(c.Kind, KindCluster)
	spec := &c.Spec
	spec.KubernetesVersion = fullVersion(spec.KubernetesVersion)

	network := &spec.Networking
	network.PodCIDR = cmp.Or(network.PodCIDR, "100.96.0.0/11")
	network.ServiceCIDR = cmp.Or(network.ServiceCIDR, "100.64.0.0/13")
	spec.ClusterDNS.Domain = cmp.Or(spec.ClusterDNS.Domain, "cluster.local")
	if services, err := netip.ParsePrefix(network.ServiceCIDR); err == nil && services.Addr().Is4() && spec.ClusterDNS.Address == "" {
		spec.ClusterDNS.Address = addressAt(services, dnsAddressOrdinal).String()
	}

	for i := range spec.InstanceGroups {
		defaultSizes(&spec.InstanceGroups[i], spec.CloudProvider)
	}
	if spec.CloudProvider.isCloud() {
		defaultCloud(c)
	}
	if spec.CloudProvider.isCloud() || spec.CloudProvider == Local {
		spec.Etcd.Volume.Size = cmp.Or(spec.Etcd.Volume.Size, defaultEtcdGiB)
	}
}

func (p CloudProvider) isCloud() bool { return p == AWS || p == GCE || p == DigitalOcean }

func defaultSizes(g *InstanceGroup, provider CloudProvider) {
	usual := 1
	switch {
	case len(g.Hosts) > 0 || provider == Metal:
		usual = len(g.Hosts)
	case g.Role == RoleControlPlane && g.MaxSize != nil:
		usual = *g.MaxSize
	case g.MaxSize != nil:
		usual = min(usual, *g.MaxSize)
	}
	if g.MinSize == nil {
		g.MinSize = &usual
	}
	if g.MaxSize == nil {
		g.MaxSize = new(*g.MinSize)
	}
}

func defaultCloud(c *Cluster) {
	spec := &c.Spec
	zones := namedZones(spec)
	if len(spec.Subnets) > maxSubnets || len(zones) > maxSubnets {
		return // Validation refuses it, and placing each group would take long.
	}
	if spec.Region == "" && len(zones) > 0 {
		spec.Region = regionOf(spec.CloudProvider, zones[0])
	}
	if spec.Region == "" && len(zones) == 0 && spec.CloudProvider == AWS {
		spec.Region = defaultAWSRegion
	}
	if len(zones) == 0 && spec.Region != "" && (spec.CloudProvider != AWS || len(spec.Subnets) == 0) {
		zones = []string{usualZone(spec)}
	}
	if spec.NetworkCIDR == "" && spec.NetworkID == "" {
		spec.NetworkCIDR = defaultNetworkCIDR(c)
	}
	defaultSubnets(spec, zones)

	if spec.KubernetesAPIAccess == nil {
		spec.KubernetesAPIAccess = []string{"0.0.0.0/0"}
	}
	exposure := Public
	if spec.CloudProvider == AWS && len(spec.Subnets) > 0 && len(subnetsOfType(spec, SubnetPublic, SubnetUtility)) == 0 {
		exposure = Internal
	}
	spec.API.LoadBalancer.Type = cmp.Or(spec.API.LoadBalancer.Type, exposure)
	if spec.API.DNSZone != "" {
		spec.API.PublicName = cmp.Or(spec.API.PublicName, "api."+c.Metadata.Name)
	}

	for i := range spec.InstanceGroups {
		g := &spec.InstanceGroups[i]
		if g.MachineType == "" && g.MixedInstancesPolicy != nil && len(g.MixedInstancesPolicy.Instances) > 0 {
			g.MachineType = g.MixedInstancesPolicy.Instances[0]
		}
		g.MachineType = cmp.Or(g.MachineType, defaultMachineType(spec.CloudProvider, g.Role))
		defaultPlacement(spec, g, zones)
	}
}

// usualZone is a zone of the spec's region. Every GCE region has a zone b; not every one has an a.
func usualZone(spec *ClusterSpec) string {
	return spec.Region + map[CloudProvider]string{AWS: "a", GCE: "-b"}[spec.CloudProvider]
}

func defaultMachineType(provider CloudProvider, role Role) string {
	if role == RoleBastion {
		return map[CloudProvider]string{AWS: "t3.micro", GCE: "e2-micro", DigitalOcean: "s-1vcpu-1gb"}[provider]
	}
	return map[CloudProvider]string{AWS: "t3.medium", GCE: "e2-medium", DigitalOcean: "s-2vcpu-4gb"}[provider]
}

func defaultNetworkCIDR(c *Cluster) string {
	switch c.Spec.CloudProvider {
	case GCE:
		return "10.0.0.0/16"
	case DigitalOcean:
		// No two VPCs of an account may overlap, so the range comes from the name. DigitalOcean's own lie from 10.100 up.
		sum := sha256.Sum256([]byte(c.Metadata.Name))
		return fmt.Sprintf("10.%d.%d.0/20", 16+sum[0]%64, sum[1]&0xF0)
	}
	return "172.20.0.0/16"
}

// namedZones lists the zones of the subnets and groups, in the spec's order.
func namedZones(spec *ClusterSpec) []string {
	var zones []string
	for _, subnet := range spec.Subnets {
		zones = append(zones, subnet.Zone)
	}
	for _, g := range spec.InstanceGroups {
		zones = append(zones, g.Zones...)
	}
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(zones, func(zone string) bool {
		repeated := seen[zone]
		seen[zone] = true
		return repeated
	})
}

var zonePatterns = sync.OnceValue(func() map[CloudProvider]*regexp.Regexp {
	return map[CloudProvider]*regexp.Regexp{
		AWS:          regexp.MustCompile(`^([a-z]{2,4}(?:-[a-z]+)+-\d+)(?:[a-z]|-[a-z0-9-]+)$`),
		GCE:          regexp.MustCompile(`^([a-z]+-[a-z]+\d+)-[a-z]$`),
		DigitalOcean: regexp.MustCompile(`^([a-z]{3}\d)$`),
	}
})

// regionOf returns "" if zone is not named like the provider's zones.
func regionOf(provider CloudProvider, zone string) string {
	if match := zonePatterns()[provider].FindStringSubmatch(zone); match != nil {
		return match[1]
	}
	return ""
}

// ProviderOfZone returns the cloud whose zones are named like this one, or "".
func ProviderOfZone(zone string) CloudProvider {
	for provider := range zonePatterns() {
		if regionOf(provider, zone) != "" {
			return provider
		}
	}
	return ""
}

// defaultPlacement puts machines in private subnets if there are any, and bastions in public ones.
func defaultPlacement(spec *ClusterSpec, g *InstanceGroup, zones []string) {
	if spec.CloudProvider == GCE && len(g.Zones) == 0 {
		g.Zones = firstFor(g, zones)
	}
	if len(g.Subnets) > 0 {
		return
	}
	candidates := subnetsOfType(spec, SubnetPrivate)
	if len(candidates) == 0 || g.Role == RoleBastion {
		candidates = subnetsOfType(spec, SubnetPublic, SubnetUtility)
	}
	if spec.CloudProvider != AWS {
		if len(candidates) > 0 {
			g.Subnets = []string{candidates[0].Name}
		}
		return
	}
	if len(g.Zones) > 0 {
		zones = g.Zones
	}
	var names []string
	for _, zone := range zones {
		if i := slices.IndexFunc(candidates, func(s Subnet) bool { return s.Zone == zone }); i >= 0 {
			names = append(names, candidates[i].Name)
		}
	}
	g.Subnets = firstFor(g, names)
}

// firstFor gives a control-plane group no more places than it has members.
func firstFor(g *InstanceGroup, places []string) []string {
	if g.Role == RoleControlPlane && *g.MinSize > 0 {
		places = places[:min(len(places), *g.MinSize)]
	}
	return slices.Clone(places)
}

// advise returns notices about a spec that has not been defaulted yet.
func advise(c *Cluster) yamltree.Problems {
	notices := append(idleFields(c), partlyAppliedLabels(&c.Spec)...)
	for i, g := range c.Spec.InstanceGroups {
		notices = append(notices, idleForRole(groupPath(i), g)...)
	}
	if spec := &c.Spec; spec.CloudProvider == AWS && spec.Region == "" && len(namedZones(spec)) == 0 {
		notices = append(notices, yamltree.Problem{Path: "spec.region", Message: "no region or zone is named, so " + defaultAWSRegion + " is used"})
	}
	return notices
}

func join[S ~string](words []S, last string) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	if len(texts) < 2 {
		return strings.Join(texts, "")
	}
	return strings.Join(texts[:len(texts)-1], ", ") + " " + last + " " + texts[len(texts)-1]
}
