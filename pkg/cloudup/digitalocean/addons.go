package digitalocean

import (
	_ "embed"

	"clusterctl/internal/controller"
	"clusterctl/pkg/apis"
)

var (
	//go:embed scripts/digitalocean-cloud-controller-manager.yaml
	cloudControllerTemplate string
	//go:embed scripts/digitalocean-csi.yaml
	diskDriverTemplate string
)

func (c *cloud) addons(pins apis.Pins) ([]apis.Addon, error) {
	data := attrs{"tokenDir": tokenDir, "tolerations": controller.Tolerations(c.spec)}
	return controller.Addons(c.cluster, pins, controller.Controller{
		Name: "digitalocean-cloud-controller-manager", Field: "cloudControllerManager", Settings: c.spec.CloudControllerManager,
		Template: cloudControllerTemplate, Data: data,
		Image: "docker.io/digitalocean/digitalocean-cloud-controller-manager", Version: "v0.1.67",
		Flags: attrs{"leader-elect": true, "bind-address": "127.0.0.1"},
		Env:   map[string]string{"REGION": c.spec.Region},
	}, controller.Controller{
		Name: "digitalocean-csi", Field: "csiDriver", Settings: c.spec.CSIDriver,
		Template: diskDriverTemplate, Data: data,
		Image: "docker.io/digitalocean/do-csi-plugin", Version: "v4.14.0",
		Flags: attrs{"endpoint": "unix:///csi/csi.sock"},
	})
}
