package gce

import (
	"context"
	"fmt"
	"path"
	"strings"

	"google.golang.org/api/compute/v1"

	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/tasks"
)

// disk is an etcd member's.
type disk struct {
	name, zone, kind string
	size             int64
	labels           map[string]string
	// labelFingerprint and users are read, and never wanted.
	labelFingerprint string
	users            []string
}

func (e *engine) disks(ctx context.Context, region, filter string) ([]*compute.Disk, error) {
	return everyZone(ctx, region, "compute.disks.list", e.compute.Disks.AggregatedList(e.project).Filter(filter),
		func(p *compute.DiskAggregatedList) (map[string]compute.DisksScopedList, []string, string) {
			return p.Items, p.Unreachables, p.NextPageToken
		},
		func(s compute.DisksScopedList) ([]*compute.Disk, string) {
			return s.Disks, orZero(s.Warning).Code
		})
}

// etcdDisks also meets those of kops, which have "-etcd-" in their names too.
func (e *engine) etcdDisks(ctx context.Context, region string) ([]tasks.Found[disk], error) {
	all, err := e.disks(ctx, region, "name eq .*-etcd-.*")
	for _, d := range all {
		if d.Labels["k8s-io-cluster-name"] == strings.ReplaceAll(e.name, ".", "-") && d.Labels["k8s-io-etcd-main"] != "" {
			return nil, &cloudup.ForeignError{Resource: "disk " + d.Name, Kops: true}
		}
	}
	return ours(e.owner, all, err, func(d *compute.Disk) (string, string, disk) {
		return d.SelfLink, d.Description, disk{d.Name, path.Base(d.Zone), path.Base(d.Type), d.SizeGb, d.Labels, d.LabelFingerprint, d.Users}
	})
}

func (c *cloud) diskKind() *tasks.Kind[disk] {
	const moveMember = "add a control-plane group that has the new setting, then remove this one"
	api := c.compute.Disks
	return &tasks.Kind[disk]{
		KindInfo: tasks.KindInfo{Name: kindDisk, Protected: true, DeleteAfter: []string{kindManager}},
		Fields: func(d *disk) []tasks.Field {
			return []tasks.Field{
				tasks.Attr("name", d.name).Fixed(moveMember), tasks.Attr("zone", d.zone).Fixed(moveMember), tasks.Attr("type", d.kind).Fixed(moveMember),
				tasks.Attr("size", d.size), tasks.Map("labels", d.labels),
			}
		},
		Check: func(have, want disk) error {
			if want.size < have.size {
				return fmt.Errorf("a disk cannot shrink (%d -> %d GiB); set spec.etcd.volume.size, or the group's etcdVolume.size, to %[1]d or more", have.size, want.size)
			}
			return nil
		},
		List: func(ctx context.Context) ([]tasks.Found[disk], error) { return c.etcdDisks(ctx, c.region) },
		Create: func(ctx context.Context, task string, want disk) (tasks.Outputs, error) {
			return create(ctx, c.engine, "compute.disks.create", api.Insert(c.project, want.zone, &compute.Disk{
				Name: want.name, Description: c.stamp(task), SizeGb: want.size, Type: c.idIn("zones", want.zone, "diskTypes", want.kind), Labels: want.labels,
			}))
		},
		Update: func(ctx context.Context, have tasks.Found[disk], want disk, changed tasks.Changed) (err error) {
			if changed.Any("labels") {
				request := &compute.ZoneSetLabelsRequest{Labels: want.labels, LabelFingerprint: have.Value.labelFingerprint}
				err = change(ctx, c.engine, "compute.disks.setLabels", api.SetLabels(c.project, want.zone, want.name, request))
			}
			if err == nil && changed.Any("size") {
				err = change(ctx, c.engine, "compute.disks.resize", api.Resize(c.project, want.zone, want.name, &compute.DisksResizeRequest{SizeGb: want.size}))
			}
			return err
		},
		Delete: func(ctx context.Context, have tasks.Found[disk]) error {
			return remove(ctx, c.engine, "compute.disks.delete", api.Delete(c.project, have.Value.zone, have.Value.name))
		},
		Terraform: func(task string, d disk) tasks.Block {
			return c.shape(task, attrs{"name": d.name, "zone": d.zone, "type": d.kind, "size": d.size, "labels": when(len(d.labels) > 0, d.labels)})
		},
	}
}
