// Package taints says what a pod must tolerate to run on the control plane.
package taints

import (
	"slices"
	"strings"

	"clusterctl/pkg/apis"
)

// Tolerations names each of the control plane's taints, so that a pod still leaves a machine that is drained or lost.
func Tolerations(spec *apis.ClusterSpec, otherKeys ...string) []any {
	keys := append([]string{"node-role.kubernetes.io/control-plane"}, otherKeys...)
	for _, g := range spec.InstanceGroups {
		if g.Role != apis.RoleControlPlane {
			continue
		}
		for _, taint := range g.Taints {
			key, _, _ := strings.Cut(taint, ":")
			key, _, _ = strings.Cut(key, "=")
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	var tolerations []any
	for _, key := range slices.Compact(keys) {
		tolerations = append(tolerations, map[string]any{"key": key, "operator": "Exists"})
	}
	return tolerations
}
