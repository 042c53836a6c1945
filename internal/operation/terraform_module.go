package operation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"clusterctl/internal/state"
	"clusterctl/internal/terraform"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/tasks"
)

// describe fills in the module, for the given entry of the history.
func (e *export) describe(folder *state.Cluster, spec int, options ExportOptions) error {
	exporter, ok := e.cloud.(cloudup.Exporter)
	if !ok {
		return fmt.Errorf("provider %s cannot export", e.Cluster.Spec.CloudProvider)
	}
	e.module = terraform.Module{Cluster: folder.Name, Export: exporter.Terraform(e.model), CalledAs: options.Module, Resolve: e.module.Resolve}
	e.module.Topics = maps.Collect(maps.All(e.module.Topics))
	e.module.Topics[e.kinds.target.Name] = "target"
	nodes, err := e.graph.Nodes()
	if err != nil {
		return err
	}
	existing := map[tasks.Key]string{}
	for _, r := range e.listing.Resources() {
		if options.Import && !e.deletes(r) {
			existing[r.Key] = r.ImportID
		}
	}
	for _, n := range nodes {
		var resource terraform.Resource
		switch {
		case n.Kind == e.kinds.target.Name:
			object, id := e.module.StoreObject(folder.Path(state.TargetKey), e.targetContent(spec))
			resource = terraform.Resource{Key: n.Key, Shape: object}
			if _, exists := existing[n.Key]; exists {
				resource.ImportID = id
			}
		case e.inStore(n.Key):
			continue
		default:
			if resource, err = terraform.ResourceOf(n); err != nil {
				return err
			}
			resource.ImportID = existing[n.Key]
		}
		e.module.Resources = append(e.module.Resources, resource)
	}
	return nil
}

func (p *Planned) inStore(key tasks.Key) bool {
	return slices.ContainsFunc(p.kinds.all(), func(k tasks.AnyKind) bool { return k.Info().Name == key.Kind })
}

func (p *Planned) deletes(r tasks.Resource) bool {
	return slices.ContainsFunc(p.plan.Changes, func(c tasks.Change) bool { return c.Action == tasks.Delete && c.Key == r.Key && c.ID == r.ID })
}

// targetContent is the target as an apply would store it, with a reference for the API's address.
func (p *Planned) targetContent(spec int) tasks.Value {
	const placeholder = "@@address@@"
	t := p.target
	t.APIAddress, t.Spec = placeholder, spec
	data, _ := json.MarshalIndent(t, "", "  ") // It holds only text and numbers.
	before, after, _ := strings.Cut(string(data), placeholder)
	return tasks.Concat(tasks.Text(before), p.apiAddress, tasks.Text(after+"\n"))
}
