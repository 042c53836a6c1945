package gce

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/api/dns/v1"

	"clusterctl/internal/google"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/tasks"
)

const recordTTL = 60

// record is the API's A record, in a zone that is not ours.
type record struct {
	// name ends with a dot.
	zone, name string
	ips        []tasks.Value
	ttl        int64
}

// place is the record's task, and its note on the backend service.
func (r record) place() string { return r.zone + "/" + r.name }

func (c *cloud) recordID(r record) string {
	return c.idIn("managedZones", r.zone, "rrsets", r.name, "A")
}

// readRecord returns nil if there is none.
func (c *cloud) readRecord(ctx context.Context, zone, name string) (*record, error) {
	set, err := google.Do(ctx, "dns.resourceRecordSets.get", c.dns.ResourceRecordSets.Get(c.project, zone, name, "A"))
	if err != nil {
		return nil, google.IgnoreNotFound(err)
	}
	return &record{zone, name, tasks.Texts(set.Rrdatas...), set.Ttl}, nil
}

// pointsAt reports whether a record holds nothing but these addresses.
func (r record) pointsAt(addresses []tasks.Found[address]) bool {
	return len(r.ips) > 0 && !slices.ContainsFunc(tasks.Strings(r.ips), func(ip string) bool {
		return !slices.ContainsFunc(addresses, func(a tasks.Found[address]) bool { return a.Value.ip == ip })
	})
}

// records lists one that points elsewhere only to be put right, never to be deleted: it may be a successor's by now.
func (c *cloud) records(ctx context.Context) (found []tasks.Found[record], err error) {
	backends, err := c.backends(ctx)
	var places []string
	for _, b := range backends {
		places = append(places, b.Value.records...)
	}
	if len(places) == 0 {
		return nil, err
	}
	addresses, err := c.addresses(ctx)
	if err != nil {
		return nil, err
	}
	for _, place := range places {
		zone, name, _ := strings.Cut(place, "/")
		r, err := c.readRecord(ctx, zone, name)
		if err != nil {
			return nil, err
		}
		// A delete resolves nothing, so it wants no record.
		wanted := zone == c.dnsZone && name == c.spec.API.PublicName+"."
		if r != nil && (wanted || r.pointsAt(addresses)) {
			found = append(found, tasks.Found[record]{Name: place, ID: c.recordID(*r), Value: *r})
		}
	}
	return found, nil
}

// deleteRecord looks again, since a roll may lie between the plan and this.
func (c *cloud) deleteRecord(ctx context.Context, have tasks.Found[record]) error {
	now, err := c.readRecord(ctx, have.Value.zone, have.Value.name)
	if now == nil || !slices.Equal(distinct(tasks.Strings(now.ips)), distinct(tasks.Strings(have.Value.ips))) {
		return err
	}
	_, err = google.Do(ctx, "dns.resourceRecordSets.delete", c.dns.ResourceRecordSets.Delete(c.project, now.zone, now.name, "A"))
	return google.IgnoreNotFound(err)
}

func (c *cloud) recordKind() *tasks.Kind[record] {
	api := c.dns.ResourceRecordSets
	request := func(r record) *dns.ResourceRecordSet {
		return &dns.ResourceRecordSet{Name: r.name, Type: "A", Ttl: r.ttl, Rrdatas: tasks.Strings(r.ips)}
	}
	update := func(ctx context.Context, r record) error {
		_, err := google.Do(ctx, "dns.resourceRecordSets.update", api.Patch(c.project, r.zone, r.name, "A", request(r)))
		return err
	}
	return &tasks.Kind[record]{
		KindInfo: tasks.KindInfo{Name: kindRecord},
		Fields: func(r *record) []tasks.Field {
			return []tasks.Field{tasks.Attr("managed_zone", r.zone).Replaces(), tasks.Attr("name", r.name).Replaces(), tasks.Refs("rrdatas", &r.ips), tasks.Attr("ttl", r.ttl)}
		},
		List: c.records,
		Create: func(ctx context.Context, _ string, want record) (tasks.Outputs, error) {
			_, err := google.Do(ctx, "dns.resourceRecordSets.create", api.Create(c.project, want.zone, request(want)))
			// Resolve has made sure that a record which is there is ours.
			if google.Status(err) == http.StatusConflict {
				err = update(ctx, want)
			}
			return tasks.Outputs{"id": c.recordID(want)}, err
		},
		Update: func(ctx context.Context, _ tasks.Found[record], want record, _ tasks.Changed) error {
			return update(ctx, want)
		},
		Delete: c.deleteRecord,
		Terraform: func(_ string, r record) tasks.Block {
			return block("", attrs{"project": c.project, "managed_zone": r.zone, "name": r.name, "type": "A", "ttl": r.ttl, "rrdatas": r.ips})
		},
	}
}

// findZone takes a zone's own name, or its domain.
func (c *cloud) findZone(ctx context.Context) (*dns.ManagedZone, error) {
	api := c.spec.API
	zones, err := google.List(ctx, "dns.managedZones.list", c.dns.ManagedZones.List(c.project),
		func(p *dns.ManagedZonesListResponse) ([]*dns.ManagedZone, string) {
			return p.ManagedZones, p.NextPageToken
		})
	zones = slices.DeleteFunc(zones, func(z *dns.ManagedZone) bool {
		named := z.Name == api.DNSZone || z.DnsName == strings.TrimSuffix(api.DNSZone, ".")+"."
		return !named || api.DNSZoneType != "" && (z.Visibility == "private") != (api.DNSZoneType == apis.Private)
	})
	switch {
	case err != nil:
		return nil, err
	case len(zones) == 0:
		return nil, fmt.Errorf("spec.api.dnsZone: project %s has no such zone as %s; create it in Cloud DNS, or remove dnsZone", c.project, strings.TrimSpace(api.DNSZone+" "+string(api.DNSZoneType)))
	case len(zones) > 1:
		return nil, fmt.Errorf("spec.api.dnsZone: both %s and %s serve %s; write one of those names, or set dnsZoneType", zones[0].Name, zones[1].Name, api.DNSZone)
	case !strings.HasSuffix("."+api.PublicName+".", "."+zones[0].DnsName):
		return nil, fmt.Errorf("spec.api.publicName: %s is not in the zone %s; write a name under it", api.PublicName, zones[0].DnsName)
	}
	return zones[0], nil
}

// checkDNS refuses to take over a record that points elsewhere.
func (c *cloud) checkDNS(ctx context.Context) error {
	if c.dnsZone = ""; c.spec.API.DNSZone == "" {
		return nil
	}
	zone, err := c.findZone(ctx)
	if err != nil {
		return err
	}
	c.dnsZone = zone.Name
	existing, err := c.readRecord(ctx, zone.Name, c.spec.API.PublicName+".")
	if existing == nil {
		return err
	}
	backends, err := c.backends(ctx)
	if err != nil || slices.ContainsFunc(backends, func(b tasks.Found[backend]) bool { return slices.Contains(b.Value.records, existing.place()) }) {
		return err
	}
	addresses, err := c.addresses(ctx)
	if err != nil || existing.pointsAt(addresses) {
		return err
	}
	return fmt.Errorf("spec.api.publicName: %s already has a record that is not this cluster's; delete it, or choose another name", c.spec.API.PublicName)
}
