package digitalocean

import (
	"context"
	"slices"
	"strings"

	"github.com/digitalocean/godo"

	"clusterctl/pkg/tasks"
)

// leftover is something that a delete removes and no task made.
type leftover = tasks.Found[struct{}]

// leftoverKind goes after the droplets, whose controllers would make such things again.
func leftoverKind(name string, holdsData bool, remove func(context.Context, string) error, list func(context.Context) ([]leftover, error)) tasks.AnyKind {
	return &tasks.Kind[struct{}]{
		KindInfo: tasks.KindInfo{Name: name, Protected: holdsData, DeleteAfter: []string{kindGroup}},
		Fields:   func(*struct{}) []tasks.Field { return nil },
		List:     list,
		Delete:   func(ctx context.Context, have leftover) error { return remove(ctx, have.ID) },
	}
}

// madeByDriver is the description of each volume that the disk driver creates.
const madeByDriver = "Created by DigitalOcean CSI driver"

// isWorkloadVolume needs more than our tag, which the driver also puts on any volume that it attaches, and never takes off.
func (o owner) isWorkloadVolume(v godo.Volume) bool {
	clusters := where(v.Tags, func(tag string) bool { return strings.HasPrefix(tag, kubernetesTagPrefix) })
	return v.Description == madeByDriver && slices.Equal(clusters, []string{o.kubernetesTag()})
}

func (c *cloud) Leftovers() []tasks.AnyKind {
	return []tasks.AnyKind{
		leftoverKind(kindWorkloadBalancer, false, c.deleteBalancer, func(ctx context.Context) ([]leftover, error) {
			all, err := everyPage(ctx, c.api.LoadBalancers.List)
			all = where(all, func(b godo.LoadBalancer) bool { return slices.Contains(b.Tags, c.kubernetesTag()) })
			return mapped(all, func(b godo.LoadBalancer) leftover { return leftover{Name: b.Name, ID: b.ID} }), err
		}),
		leftoverKind(kindWorkloadVolume, true, c.deleteVolume, func(ctx context.Context) ([]leftover, error) {
			all, err := c.volumes(ctx)
			all = where(all, c.isWorkloadVolume)
			return mapped(all, func(v godo.Volume) leftover { return leftover{Name: v.ID, ID: v.ID} }), err
		}),
		leftoverKind(kindDropletTag, false, c.deleteTag, func(ctx context.Context) ([]leftover, error) {
			all, err := c.ourTags(ctx)
			all = where(all, func(what string) bool { return !isTask(what) })
			return mapped(all, func(what string) leftover { return leftover{Name: what, ID: c.mark(what)} }), err
		}),
		leftoverKind(kindStraySpacesKey, false, c.deleteSpacesKey, func(ctx context.Context) ([]leftover, error) {
			_, strays, err := c.spacesKeys(ctx)
			return mapped(strays, func(k *godo.SpacesKey) leftover { return leftover{Name: k.AccessKey, ID: k.AccessKey} }), err
		}),
	}
}
