package gce

import (
	"context"
	"path"
	"regexp"
	"slices"

	"google.golang.org/api/compute/v1"

	"clusterctl/pkg/apis"
	"clusterctl/pkg/tasks"
)

const (
	kindWorkloadBalancer = "workload_load_balancer"
	kindWorkloadFirewall = "workload_firewall"
	kindWorkloadDisk     = "workload_disk"

	// workloadDiskLabel is given to the disk driver, with the cluster's id for a value, since disks outlive
	// a cluster and its name may be used again. It is a stored format.
	workloadDiskLabel = "clusterctl-workload"
)

// leftover returns a kind that is only listed and deleted.
func leftover(info tasks.KindInfo, list func(context.Context) (links []string, err error), remove func(ctx context.Context, id string) error) tasks.AnyKind {
	return &tasks.Kind[struct{}]{
		KindInfo: info, Fields: func(*struct{}) []tasks.Field { return nil },
		List: func(ctx context.Context) (found []tasks.Found[struct{}], err error) {
			links, err := list(ctx)
			for _, link := range links {
				found = append(found, tasks.Found[struct{}]{Name: idOf(link), ID: idOf(link)})
			}
			return found, err
		},
		Delete: func(ctx context.Context, have tasks.Found[struct{}]) error { return remove(ctx, have.ID) },
	}
}

// Leftovers traces a Service's balancer by its firewall rules, the only parts that name the cluster. So the rules go last.
func (c *cloud) Leftovers() []tasks.AnyKind {
	return []tasks.AnyKind{
		leftover(tasks.KindInfo{Name: kindWorkloadBalancer, DeleteAfter: []string{kindManager}}, c.workloadBalancers, c.deleteWorkloadBalancer),
		leftover(tasks.KindInfo{Name: kindWorkloadFirewall, DeleteAfter: []string{kindManager, kindWorkloadBalancer}}, c.workloadFirewalls, c.deleteWorkloadFirewall),
		leftover(tasks.KindInfo{Name: kindWorkloadDisk, Protected: true, DeleteAfter: []string{kindManager}}, c.workloadDisks, func(ctx context.Context, id string) error {
			if region := segment(id, "regions"); region != "" {
				return remove(ctx, c.engine, "compute.disks.delete", c.compute.RegionDisks.Delete(c.project, region, path.Base(id)))
			}
			return remove(ctx, c.engine, "compute.disks.delete", c.compute.Disks.Delete(c.project, segment(id, "zones"), path.Base(id)))
		}),
	}
}

// workloadDisks does not leave it to the filter alone to say whose data a disk holds.
func (c *cloud) workloadDisks(ctx context.Context) (links []string, err error) {
	disks, err := c.disks(ctx, c.region, "labels."+workloadDiskLabel+" eq "+c.id)
	for _, d := range disks {
		if d.Labels[workloadDiskLabel] == c.id {
			links = append(links, d.SelfLink)
		}
	}
	return links, err
}

// serviceBalancer is the name of a Service's balancer: an a, and the start of the Service's uid.
const serviceBalancer = `(a[0-9a-f]{31})`

// serviceRule matches a balancer's rules: for its clients, for an external one's probes, and for an internal one's.
var serviceRule = regexp.MustCompile(`^(?:k8s-fw-` + serviceBalancer + `|k8s-` + serviceBalancer + `-http-hc|` + serviceBalancer + `-hc)$`)

// balancerOf returns "" for a rule that is not one Service's.
func balancerOf(rule string) string {
	if match := serviceRule.FindStringSubmatch(rule); match != nil {
		return match[1] + match[2] + match[3]
	}
	return ""
}

// sharedCheck is the health check that balancers share, which the controller names by the uid that we gave it.
func (o owner) sharedCheck() string { return "k8s-" + o.prefix + "-node" }

// workloadFirewalls are those that the cloud controller has named, and aimed at our workers alone.
func (c *cloud) workloadFirewalls(ctx context.Context) (links []string, err error) {
	rules, err := c.firewalls(ctx, "name eq k8s-.*|.*-hc")
	for _, rule := range rules {
		named := balancerOf(rule.Name) != "" || rule.Name == c.sharedCheck()+"-hc" || rule.Name == c.sharedCheck()+"-http-hc"
		if named && slices.Equal(rule.TargetTags, []string{c.ofRole(apis.RoleNode)}) {
			links = append(links, rule.SelfLink)
		}
	}
	return links, err
}

// workloadBalancers returns the name that all parts of each Service's balancer have.
func (c *cloud) workloadBalancers(ctx context.Context) (names []string, err error) {
	rules, err := c.workloadFirewalls(ctx)
	for _, rule := range rules {
		if name := balancerOf(path.Base(rule)); name != "" {
			names = append(names, name)
		}
	}
	return distinct(names), err
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// deleteWorkloadBalancer removes the parts of an external balancer and of an internal one; it has only some of them.
func (c *cloud) deleteWorkloadBalancer(ctx context.Context, name string) error {
	api, e := c.compute, c.engine
	return inTurn(
		func() error {
			return remove(ctx, e, "compute.forwardingRules.delete", api.ForwardingRules.Delete(c.project, c.region, name))
		},
		func() error {
			return remove(ctx, e, "compute.addresses.delete", api.Addresses.Delete(c.project, c.region, name))
		},
		func() error {
			return remove(ctx, e, "compute.targetPools.delete", api.TargetPools.Delete(c.project, c.region, name))
		},
		func() error {
			return remove(ctx, e, "compute.regionBackendServices.delete", api.RegionBackendServices.Delete(c.project, c.region, name))
		},
		func() error { return c.deleteWorkloadChecks(ctx, name) },
	)
}

func (c *cloud) deleteWorkloadChecks(ctx context.Context, name string) error {
	if err := remove(ctx, c.engine, "compute.httpHealthChecks.delete", c.compute.HttpHealthChecks.Delete(c.project, name)); err != nil {
		return err
	}
	return remove(ctx, c.engine, "compute.healthChecks.delete", c.compute.HealthChecks.Delete(c.project, name))
}

// deleteWorkloadFirewall first removes what the balancers shared, which the controller names by the uid that we gave it.
func (c *cloud) deleteWorkloadFirewall(ctx context.Context, id string) error {
	groups, err := everyZone(ctx, c.region, "compute.instanceGroups.list", c.compute.InstanceGroups.AggregatedList(c.project).Filter("name eq k8s-ig--"+c.prefix),
		func(p *compute.InstanceGroupAggregatedList) (map[string]compute.InstanceGroupsScopedList, []string, string) {
			return p.Items, p.Unreachables, p.NextPageToken
		},
		func(s compute.InstanceGroupsScopedList) ([]*compute.InstanceGroup, string) {
			return s.InstanceGroups, orZero(s.Warning).Code
		})
	if err != nil {
		return err
	}
	for _, g := range groups {
		if err := remove(ctx, c.engine, "compute.instanceGroups.delete", c.compute.InstanceGroups.Delete(c.project, path.Base(g.Zone), g.Name)); err != nil {
			return err
		}
	}
	if err := c.deleteWorkloadChecks(ctx, c.sharedCheck()); err != nil {
		return err
	}
	return remove(ctx, c.engine, "compute.firewalls.delete", c.compute.Firewalls.Delete(c.project, path.Base(id)))
}
