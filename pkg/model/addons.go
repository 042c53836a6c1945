package model

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"clusterctl/internal/node"
	"clusterctl/internal/taints"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/assets"
	"clusterctl/upup/models"
)

// addons returns all that the control plane installs, in order.
func (m *Model) addons(set assets.Set) ([]apis.Addon, error) {
	core, err := m.coreAddons(set)
	if err != nil {
		return nil, err
	}
	spec := &m.Cluster.Spec
	network, err := m.charts(podNetworkCharts(spec))
	if err != nil {
		return nil, err
	}
	optional, err := m.charts(optionalCharts(spec))
	if err != nil {
		return nil, err
	}
	addons := slices.Concat(core, network, m.Traits.Addons, optional)
	for i, addon := range spec.Addons {
		if slices.ContainsFunc(addons, func(other apis.Addon) bool { return other.Name == addon.Name }) {
			return nil, fmt.Errorf("spec.addons[%d].name: clusterctl installs an addon named %s itself; turn that one off, or choose another name", i, addon.Name)
		}
	}
	addons = append(addons, spec.Addons...)
	for i, addon := range addons {
		if addon.Repository != "" {
			addons[i].Repository = assets.Chart(m.Cluster, m.Pins, addon.Repository)
		}
	}
	return addons, nil
}

// addonData is what every template of upup/models/addons may use.
type addonData struct {
	*Model
	Spec *apis.ClusterSpec
}

func (m *Model) addonData() addonData { return addonData{m, &m.Cluster.Spec} }

// Tolerations let a pod run on the control plane, even before a cloud controller has, and despite further taints.
func (d addonData) Tolerations(keys ...string) []any {
	return taints.Tolerations(d.Spec, append(keys, "CriticalAddonsOnly", "node.cloudprovider.kubernetes.io/uninitialized")...)
}

// Replicas is two, unless only one machine is sure to take a pod that has Tolerations.
func (d addonData) Replicas() int {
	machines := 0
	for _, g := range d.Groups {
		if g.Role == apis.RoleControlPlane || g.Role == apis.RoleNode && len(g.Spec.Taints) == 0 {
			machines += g.MinSize
		}
	}
	return min(2, machines)
}

// RestartAnnotations restart pods when the cluster's keys change, since most programs read a CA only once.
func (d addonData) RestartAnnotations() map[string]string {
	return map[string]string{"clusterctl/keys-epoch": strconv.Itoa(d.KeysEpoch)}
}

func (d addonData) HasKubeProxy() bool { return apis.Enabled(d.Spec.KubeProxy.Enabled, true) }

var addonFunctions = template.FuncMap{
	"json": func(v any) (string, error) {
		text, err := json.Marshal(v)
		return string(text), err
	},
	"hash":    func(text string) string { return node.Hash([]byte(text))[:16] },
	"replace": strings.ReplaceAll,
	"indent": func(width int, text string) string {
		return strings.ReplaceAll("\n"+strings.TrimSpace(text), "\n", "\n"+strings.Repeat(" ", width))
	},
}

// renderAddon fills in a template of upup/models/addons. A user's text goes in through json, so that it stays text.
func renderAddon(file string, data any) (string, error) {
	t, err := template.New(path.Base(file)).Option("missingkey=error").Funcs(addonFunctions).ParseFS(models.Addons, "addons/"+file)
	var out strings.Builder
	if err == nil {
		err = t.Execute(&out, data)
	}
	if err != nil {
		return "", fmt.Errorf("rendering addon %s: %w", file, err)
	}
	return out.String(), nil
}
