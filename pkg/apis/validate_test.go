package apis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// specOf returns a spec with a control-plane group and a group of workers, with further fields in YAML's flow style.
func specOf(provider CloudProvider, cluster, nodes string) string {
	needs := map[CloudProvider]string{GCE: "project: test, region: us-central1,", DigitalOcean: "region: nyc3,"}[provider]
	if !strings.Contains(cluster, "kubernetesVersion") {
		needs += " kubernetesVersion: 1.34.3,"
	}
	if !strings.Contains(cluster, "instanceGroups") {
		needs += " instanceGroups: [{name: cp, role: ControlPlane}, {name: nodes, role: Node, " + nodes + "}],"
	}
	return fmt.Sprintf("{apiVersion: clusterctl/v1, kind: Cluster, metadata: {name: a.example.com}, spec: {cloudProvider: %s, %s %s}}", provider, needs, cluster)
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	const cp = "instanceGroups: [{name: cp, role: ControlPlane"
	for _, c := range []struct {
		provider             CloudProvider
		cluster, nodes, want string
	}{
		{"azure", "", "", `spec.cloudProvider: "azure" is not known`},
		{AWS, "kubernetesVersion: 1.37.0", "", "use a version from 1.32 to 1.36"},
		{AWS, "kubernetesVersion: latest", "", `"latest" is not a version`},
		{AWS, "networkCIDR: 10.0.0.0/8", "", "spec.networkCIDR: 10.0.0.0/8 is out of range"},
		{AWS, "networkCIDR: 100.96.0.0/16", "", "overlaps the pod range"},
		{AWS, "networking: {serviceCIDR: 100.100.0.0/16}", "", "spec.networking.serviceCIDR: 100.100.0.0/16 overlaps the pod range"},
		{AWS, "networking: {podCIDR: 'fd00::/48'}", "", "IPv6 subnets and pods are not supported"},
		{AWS, "networking: {cilium: , calico: {}}", "", "names calico and cilium"},
		{AWS, "networking: {nodePortRange: 2-1}", "", "not a range of ports"},
		{AWS, "subnets: [{zone: us-east-1a, cidr: 10.0.0.0/24}]", "", "spec.subnets[0].cidr: 10.0.0.0/24 lies outside networkCIDR"},
		{AWS, "subnets: [{zone: us-east-1a, cidr: 172.20.0.0/20}, {zone: us-east-1b, cidr: 172.20.1.0/24}]", "", "spec.subnets[1].cidr: 172.20.1.0/24 overlaps subnet us-east-1a"},
		{AWS, "subnets: [{zone: us-east-1a}, {zone: us-west-2a}]", "", "not in the region us-east-1"},
		{AWS, "subnets: [{zone: us-east-1a}, {zone: us-east-1a}]", "", `"us-east-1a" is used twice`},
		{AWS, "subnets: [{zone: us-east-1a, type: Private}]", "", "needs a Utility subnet"},
		{AWS, "subnets: [{zone: us-east-1a, egress: igw-1}]", "", "is not an egress"},
		{AWS, "subnets: [{zone: us-east-1a, id: subnet-1}]", "", "set networkID"},
		{AWS, "networkID: vpc-1", "", "no free range could be worked out"},
		{AWS, "sshAccess: [203.0.113.7]", "", "spec.sshAccess[0]: "},
		{GCE, "sshAccess: [pl-1]", "", "spec.sshAccess[0]: "},
		{AWS, "clusterDNS: {address: 10.0.0.10}", "", "not a free address of the Service range"},
		{AWS, "sshPublicKey: id_rsa.pub", "", "is not one public key"},
		{AWS, "cloudLabels: {'aws:x': y}", "", "AWS's own"},
		{AWS, `cloudLabels: {team: "a\eb"}`, "", `would refuse the value "a\x1bb"`},
		{AWS, "cloudLabels: {clusterctl/id: x}", "", "mark what a cluster owns"},
		{DigitalOcean, "cloudLabels: {a.b: c}", "", "would refuse this key"},
		{AWS, "iam: {additionalPolicies: {Node: '[{'}}", "", "is not a JSON list of statements"},
		{AWS, "iam: {additionalPolicies: {Worker: '[]'}}", "", "for no role"},
		{AWS, "iam: {externalPolicies: {Node: [ReadOnly]}}", "", "is not an ARN"},
		{AWS, "kubeScheduler: {cpuRequest: 2, cpuLimit: 500m}", "", "is above the limit"},
		{AWS, "kubeScheduler: {memoryRequest: 1e999999999}", "", "is not a quantity"},
		{AWS, "kubelet: {extraArgs: {--v: 2}}", "", "without its dashes"},
		{AWS, "kubelet: {extraArgs: {max-pod: 2}}", "", "kubelet 1.34 has no flag --max-pod; did you mean max-pods?"},
		{AWS, "kubelet: {extraArgs: {max-pods: many}}", "", "write a whole number"},
		{AWS, "kubeAPIServer: {extraArgs: {secure-port: 443}}", "", "cannot be set"},
		{AWS, "kubelet: {extraArgs: {hostname-override: a}}", "", "a Node's name comes from its provider"},
		{AWS, "hostname: '{name}.example.com'", "", "is not a hostname"},
		{AWS, "rollingUpdate: {drainTimeout: 15}", "", "is not a duration"},
		{AWS, "rollingUpdate: {maxSurge: 150%}", "", "is not a number of machines"},
		{AWS, cp + ", minSize: 2}]", "", "2 control-plane machines"},
		{AWS, cp + ", minSize: 0}]", "", "no control-plane machine"},
		{AWS, "instanceGroups: [{name: a, role: Node}]", "", "no control-plane machine"},
		{AWS, cp + ", minSize: 1, maxSize: 3}]", "", "cannot scale"},
		{AWS, cp + ", minSize: 3}, {name: cp-2, role: Node}]", "", "is called cp-2, and so is another group"},
		{AWS, cp + "}, {name: cp, role: Node}]", "", `"cp" is used twice`},
		{AWS, cp + "}, {name: Big_Nodes, role: Node}]", "", "is not a valid name"},
		{AWS, "", "minSize: 3, maxSize: 2", "3 is above maxSize 2"},
		{AWS, "", "minSize: -1, maxSize: 1", "-1 is negative"},
		{AWS, "", "subnets: [nowhere]", `spec.instanceGroups[1].subnets[0]: there is no subnet "nowhere"`},
		{AWS, "", "taints: ['a=b:Sometimes']", "is not a taint"},
		{AWS, "", "taints: ['a b:NoSchedule']", "is not a valid taint key"},
		{AWS, "", "nodeLabels: {a: b c}", "is not a valid label value"},
		{AWS, "", "nodeLabels: {a/b/c: d}", "is not a valid label key"},
		{AWS, "", "rootVolume: {type: gp2, iops: 3000}", "has no IOPS to set"},
		{AWS, "", "maxPrice: cheap", "is not a price"},
		{AWS, "etcd: {metricsPort: 2379}", "", "already listens on 2379"},
		{AWS, "", "etcdVolume: {size: 5}", "only a ControlPlane group"},
		{AWS, "project: p", "", "spec.project: the aws provider does not support this field, which is for gce"},
		{GCE, "", "mixedInstancesPolicy: {instances: [a]}", "mixedInstancesPolicy: the gce provider does not support"},
		{DigitalOcean, "", "spot: true", "spot: the digitalocean provider does not support"},
		{Local, "iam: {allowContainerRegistry: false}", "", "spec.iam: the local provider does not support"},
		{Metal, cp + ", minSize: 1}]", "", "lists 0 hosts"},
		{Metal, cp + ", hosts: [{name: a, address: a.example.com, nodeAddress: '2001:db8::1'}]}]", "", "is IPv6"},
		{Metal, cp + ", hosts: [{name: a, address: a.example.com, sshUser: '-oProxy x'}]}]", "", "is not a user's name"},
		{Metal, cp + ", hosts: [{name: a, address: a.example.com}]}], metal: {ssh: {jumpHost: 'a,b'}}", "", "is not one host"},
		{Metal, cp + ", hosts: [{name: a, address: a.example.com}]}], metal: {resolvers: [127.0.0.53]}", "", "cannot be reached from other machines"},
		{Metal, cp + ", hosts: [{name: a, address: a.example.com}]}], metal: {apiPort: 443}", "", "name that in api.publicName"},
		{Metal, cp + ", hosts: [{name: a, address: 192.0.2.1}]}, {name: b, role: Node, hosts: [{name: b, address: 192.0.2.1}]}]", "", "is used twice"},
	} {
		t.Run(c.want, func(t *testing.T) {
			doc, err := load(specOf(c.provider, c.cluster, c.nodes))
			if err != nil {
				t.Fatal(err)
			}
			wantLines(t, doc.Validate(), c.want)
			wantLines(t, doc.Validate(), "c.yaml:1:")
		})
	}
}

func TestAFlagIsHeldToTheClustersVersion(t *testing.T) {
	for _, c := range []struct{ version, field, want string }{
		{"1.33.4", "kubelet: {extraArgs: {register-schedulable: true}}", ""},
		{"1.34.3", "kubelet: {extraArgs: {register-schedulable: true}}", "which went after 1.33"},
		{"1.34.3", "kubeAPIServer: {extraArgs: {coordinated-leadership-retry-period: 2s}}", ""},
		{"1.33.4", "kubeAPIServer: {extraArgs: {coordinated-leadership-retry-period: 2s}}", "which came in 1.34"},
		{"1.35.7", "kubelet: {extraArgs: {pod-infra-container-image: a}}", "which went after 1.34"},
		{"1.36.3", "kubeAPIServer: {extraArgs: {insecure-port: 0}}", "has no flag --insecure-port"},
	} {
		doc, err := load(specOf(Local, "kubernetesVersion: "+c.version+", "+c.field, ""))
		if err != nil {
			t.Fatal(err)
		}
		if err := doc.Validate(); c.want != "" {
			wantLines(t, err, c.want)
		} else if err != nil {
			t.Error(err)
		}
	}
	if doc := mustLoad(t, specOf(Local, "kubernetesVersion: 1.36.3, kubelet: {extraArgs: {brand-new: x}}", "")); !hasNotice(doc, "warning: kept") {
		t.Errorf("a flag that cannot be checked gave the notices %q", doc.Notices)
	}
}

func TestACloudsSpecRunsLocallyWithNotices(t *testing.T) {
	doc := mustLoad(t, specOf(Local, "cloudLabels: {team: a}, kubernetesApiAccess: [203.0.113.0/24]", "hosts: []"))
	if !hasNotice(doc, "spec.cloudLabels: has no effect on a local cluster") || !hasNotice(doc, "spec.kubernetesApiAccess: has no effect") {
		t.Errorf("got %q", doc.Notices)
	}
}

func TestALocalGroupTakesUserData(t *testing.T) {
	if err := mustLoad(t, specOf(Local, "", "additionalUserData: [{name: a.sh, type: text/x-shellscript, content: a}]")).Validate(); err != nil {
		t.Error(err)
	}
}

func TestAFieldThatARoleLeavesIdleGetsANotice(t *testing.T) {
	doc := mustLoad(t, specOf(AWS, "instanceGroups: [{name: cp, role: ControlPlane, rollingUpdate: {maxSurge: 2}}, {name: ssh, role: Bastion, nodeLabels: {a: b}}]", ""))
	if !hasNotice(doc, "[0].rollingUpdate.maxSurge: has no effect") || !hasNotice(doc, "[1].nodeLabels: has no effect") {
		t.Errorf("got %q", doc.Notices)
	}
}

func TestTheSupportTableNamesRealFields(t *testing.T) {
	for pattern := range providerSupport {
		if !slices.Contains(knownPatterns(), pattern) {
			t.Errorf("%s is not a field", pattern)
		}
	}
}
