package apis

import (
	"fmt"
	"reflect"
	"slices"

	"clusterctl/internal/yamltree"
)

// support says which providers honour a field. The others refuse it by name.
type support struct {
	by []CloudProvider
	// idleOnLocal lets a cloud's spec be tried on a laptop: the field gets a notice there, not an error.
	idleOnLocal bool
}

var (
	allProviders = []CloudProvider{AWS, GCE, DigitalOcean, Metal, Local}

	onlyAWS         = support{by: []CloudProvider{AWS}}
	awsAndGCE       = support{by: []CloudProvider{AWS, GCE}}
	clouds          = support{by: []CloudProvider{AWS, GCE, DigitalOcean}}
	cloudsIdleLocal = support{by: clouds.by, idleOnLocal: true}
	cloudsAndLocal  = support{by: []CloudProvider{AWS, GCE, DigitalOcean, Local}}
)

const groupPattern = "spec.instanceGroups[]"

// providerSupport lists the fields that not every provider honours. An entry covers all that lies under its field.
var providerSupport = map[string]support{
	"spec.region":              clouds,
	"spec.project":             {by: []CloudProvider{GCE}},
	"spec.cloudLabels":         cloudsIdleLocal,
	"spec.networkID":           clouds,
	"spec.subnets":             clouds,
	"spec.subnets[].cidr":      awsAndGCE,
	"spec.subnets[].id":        awsAndGCE,
	"spec.subnets[].egress":    awsAndGCE,
	"spec.kubernetesApiAccess": cloudsIdleLocal,
	"spec.sshAccess":           cloudsIdleLocal,
	"spec.nodePortAccess":      cloudsIdleLocal,
	"spec.sshKeyName":          {by: []CloudProvider{AWS, DigitalOcean}},
	"spec.sshPublicKey":        clouds,
	"spec.local":               {by: []CloudProvider{Local}},
	"spec.metal":               {by: []CloudProvider{Metal}},

	"spec.iam":                     awsAndGCE,
	"spec.iam.permissionsBoundary": onlyAWS,
	"spec.iam.additionalPolicies":  onlyAWS,
	"spec.iam.externalPolicies":    onlyAWS,

	"spec.additionalNetworkCIDRs": onlyAWS,
	"spec.networking.amazonvpc":   onlyAWS,

	"spec.api.loadBalancer":                          clouds,
	"spec.api.loadBalancer.securityGroupOverride":    onlyAWS,
	"spec.api.loadBalancer.additionalSecurityGroups": onlyAWS,
	"spec.api.dnsZone":                               clouds,
	"spec.api.dnsZoneType":                           awsAndGCE,

	"spec.etcd.volume":            cloudsAndLocal,
	"spec.etcd.volume.type":       awsAndGCE,
	"spec.etcd.volume.iops":       onlyAWS,
	"spec.etcd.volume.throughput": onlyAWS,
	"spec.etcd.volume.encrypted":  onlyAWS,
	"spec.etcd.volume.key":        onlyAWS,

	"spec.cloudControllerManager":    clouds,
	"spec.csiDriver":                 clouds,
	"spec.clusterAutoscaler":         awsAndGCE,
	"spec.awsLoadBalancerController": onlyAWS,
	"spec.nodeTerminationHandler":    onlyAWS,

	groupPattern + ".machineType":                cloudsIdleLocal,
	groupPattern + ".image":                      cloudsIdleLocal,
	groupPattern + ".subnets":                    clouds,
	groupPattern + ".zones":                      clouds,
	groupPattern + ".hosts":                      {by: []CloudProvider{Metal}},
	groupPattern + ".architecture":               {by: []CloudProvider{Metal}},
	groupPattern + ".cloudLabels":                cloudsIdleLocal,
	groupPattern + ".rootVolume":                 awsAndGCE,
	groupPattern + ".rootVolume.iops":            onlyAWS,
	groupPattern + ".rootVolume.throughput":      onlyAWS,
	groupPattern + ".rootVolume.encrypted":       onlyAWS,
	groupPattern + ".rootVolume.key":             onlyAWS,
	groupPattern + ".volumes":                    onlyAWS,
	groupPattern + ".etcdVolume":                 cloudsAndLocal,
	groupPattern + ".etcdVolume.type":            awsAndGCE,
	groupPattern + ".etcdVolume.iops":            onlyAWS,
	groupPattern + ".etcdVolume.throughput":      onlyAWS,
	groupPattern + ".etcdVolume.encrypted":       onlyAWS,
	groupPattern + ".etcdVolume.key":             onlyAWS,
	groupPattern + ".spot":                       awsAndGCE,
	groupPattern + ".maxPrice":                   onlyAWS,
	groupPattern + ".mixedInstancesPolicy":       onlyAWS,
	groupPattern + ".associatePublicIP":          awsAndGCE,
	groupPattern + ".securityGroupOverride":      onlyAWS,
	groupPattern + ".additionalSecurityGroups":   onlyAWS,
	groupPattern + ".targetGroupARNs":            onlyAWS,
	groupPattern + ".suspendProcesses":           onlyAWS,
	groupPattern + ".maxInstanceLifetime":        onlyAWS,
	groupPattern + ".instanceProfile":            onlyAWS,
	groupPattern + ".metadataHopLimit":           onlyAWS,
	groupPattern + ".detailedInstanceMonitoring": onlyAWS,
	groupPattern + ".cpuCredits":                 onlyAWS,
	groupPattern + ".additionalUserData":         cloudsAndLocal,
}

// unhonoured calls found for each field that is set and that the cluster's provider does not honour.
func unhonoured(c *Cluster, found func(path string, s support, idle bool)) {
	provider := c.Spec.CloudProvider
	if !slices.Contains(allProviders, provider) {
		return
	}
	walk(reflect.ValueOf(c), "", "", func(_ reflect.Value, path, pattern string) bool {
		s, limited := providerSupport[pattern]
		if !limited || slices.Contains(s.by, provider) {
			return true
		}
		found(path, s, s.idleOnLocal && provider == Local)
		return false
	})
}

func (v *validator) providerSupport() {
	unhonoured(v.cluster, func(path string, s support, idle bool) {
		if !idle {
			v.fail(path, "the %s provider does not support this field, which is for %s; remove it", v.spec.CloudProvider, join(s.by, "and"))
		}
	})
}

// idleForRole gives notices, not errors, since kops writes such fields for every group.
func idleForRole(path string, g InstanceGroup) (notices yamltree.Problems) {
	idle := func(role Role, field string, isSet bool, why string) {
		if g.Role == role && isSet {
			notices = append(notices, yamltree.Problem{Path: path + "." + field, Message: "has no effect: " + why})
		}
	}
	const notANode, inTurn = "a bastion is not a Node", "control-plane machines always go one at a time"
	idle(RoleBastion, "nodeLabels", len(g.NodeLabels) > 0, notANode)
	idle(RoleBastion, "taints", len(g.Taints) > 0, notANode)
	idle(RoleBastion, "kubelet", !reflect.ValueOf(g.Kubelet).IsZero(), notANode)
	idle(RoleControlPlane, "rollingUpdate.maxSurge", g.RollingUpdate.MaxSurge != "", inTurn)
	idle(RoleControlPlane, "rollingUpdate.maxUnavailable", g.RollingUpdate.MaxUnavailable != "", inTurn)
	return notices
}

func idleFields(c *Cluster) (notices yamltree.Problems) {
	unhonoured(c, func(path string, s support, idle bool) {
		if idle {
			notices = append(notices, yamltree.Problem{Path: path, Message: fmt.Sprintf("has no effect on a local cluster, only on %s", join(s.by, "and"))})
		}
	})
	return notices
}
