package gce

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"clusterctl/internal/controller"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/model"
)

func (c *cloud) addons(pins apis.Pins) ([]apis.Addon, error) {
	const images = "registry.k8s.io/cloud-provider-gcp/"
	return controller.Addons(c.cluster, pins, controller.Controller{
		Name: "gce-cloud-controller-manager", Field: "cloudControllerManager", Settings: c.spec.CloudControllerManager,
		Template: script("gce-cloud-controller-manager.yaml"), Data: attrs{"config": c.controllerConfig(), "uid": c.prefix},
		Image: images + "cloud-controller-manager", Version: "v35.0.0",
		Flags: attrs{
			"cloud-provider": "gce", "cloud-config": "/etc/gce/gce.conf", "cluster-name": c.prefix, "configure-cloud-routes": false, "allocate-node-cidrs": false,
			"controllers": "cloud-node-controller,cloud-node-lifecycle-controller,service-lb-controller", "leader-elect": true, "bind-address": "127.0.0.1", "v": 2,
		},
	}, controller.Controller{
		Name: "gce-pd-csi-driver", Field: "csiDriver", Settings: c.spec.CSIDriver, Template: script("gce-pd-csi-driver.yaml"),
		Image: images + "gcp-compute-persistent-disk-csi-driver", Version: "v1.22.1",
		Flags: attrs{"endpoint": "unix:/csi/csi.sock", "extra-labels": c.workloadDiskLabels(), "v": 2},
	})
}

func (c *cloud) workloadDiskLabels() string {
	pairs := []string{workloadDiskLabel + "=" + c.id}
	for key, value := range c.spec.CloudLabels {
		pairs = append(pairs, asLabel(key)+"="+asLabel(value))
	}
	return strings.Join(distinct(pairs), ",")
}

// controllerConfig gives internal balancers the subnet of the first group of workers by name.
func (c *cloud) controllerConfig() string {
	groups := slices.SortedFunc(slices.Values(model.Groups(c.cluster)), func(a, b *model.Group) int {
		return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.Name, b.Name))
	})
	config := fmt.Sprintf("[global]\nproject-id = %s\nnetwork-name = %s\nnode-tags = %s\nmultizone = true\n", c.project, c.networkName(), c.ofRole(apis.RoleNode))
	if len(groups) > 0 {
		config += "subnetwork-name = " + c.subnetName(groups[0].Subnets[0]) + "\n"
	}
	return config
}

func (c *cloud) chartValues() map[string]map[string]any {
	groups := []any{}
	for _, g := range model.Groups(c.cluster) {
		for _, m := range c.managersOf(g) {
			if g.Role == apis.RoleNode && m.share.max > 0 {
				groups = append(groups, attrs{"name": linkBase + c.idIn("zones", m.zone, "instanceGroups", m.name), "minSize": m.share.min, "maxSize": m.share.max})
			}
		}
	}
	return map[string]map[string]any{"cluster-autoscaler": {"cloudProvider": "gce", "autoscalingGroups": groups}}
}
