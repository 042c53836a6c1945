package digitalocean

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/digitalocean/godo"

	"clusterctl/pkg/tasks"
)

const recordTTL = 60

// record is the API's name. Its task has the full name.
type record struct {
	zone    string
	address tasks.Value
	ttl     int
}

func plainDomain(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

func relativeName(name, zone string) string {
	if name == zone {
		return "@"
	}
	return strings.TrimSuffix(name, "."+zone)
}

func fullName(name, zone string) string { return strings.TrimPrefix(name+"."+zone, "@.") }

func (c *cloud) recordsIn(ctx context.Context, zone string) ([]godo.DomainRecord, error) {
	return everyPage(ctx, func(ctx context.Context, page *godo.ListOptions) ([]godo.DomainRecord, *godo.Response, error) {
		return c.api.Domains.Records(ctx, zone, page)
	})
}

// ourRecords goes by the ledger's ids, since a record has no tags. One that is not there
// yet, after a lost reply or under Terraform, is known by its name and our balancer's address.
// One that points elsewhere may be a successor's by now, so it is listed only to be put right, never to be deleted.
func (c *cloud) ourRecords(ctx context.Context) (found []tasks.Found[record], _ error) {
	l, err := c.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	zones := slices.Collect(maps.Keys(l.Records))
	if c.spec.API.DNSZone != "" {
		zones = append(zones, plainDomain(c.spec.API.DNSZone))
	}
	if len(zones) == 0 {
		return nil, nil
	}
	api, err := c.apiBalancer(ctx)
	if err != nil {
		return nil, err
	}
	for _, zone := range sortedSet(zones) {
		all, err := c.recordsIn(ctx, zone)
		if err != nil && !isGone(err) {
			return nil, err
		}
		isNoted := func(r godo.DomainRecord) bool { return slices.Contains(l.Records[zone], r.ID) }
		isNamed := func(r godo.DomainRecord) bool { return fullName(r.Name, zone) == plainDomain(c.spec.API.PublicName) }
		ours := where(all, func(r godo.DomainRecord) bool {
			return r.Type == "A" && r.Data == api.Outputs["ip"] && (isNoted(r) || isNamed(r))
		})
		if zone == c.wantedZone && !slices.ContainsFunc(ours, isNamed) {
			if at := slices.IndexFunc(all, func(r godo.DomainRecord) bool { return isNoted(r) && isNamed(r) }); at >= 0 {
				ours = append(ours, all[at])
			}
		}
		for _, r := range ours {
			found = append(found, tasks.Found[record]{Name: fullName(r.Name, zone), ID: strconv.Itoa(r.ID), Value: record{zone, tasks.Text(r.Data), r.TTL}})
		}
	}
	return found, nil
}

// deleteRecord looks again, since a roll may lie between the plan and this.
func (c *cloud) deleteRecord(ctx context.Context, have tasks.Found[record]) error {
	zone, id := have.Value.zone, number(have.ID)
	all, err := c.recordsIn(ctx, zone)
	if err != nil && !isGone(err) {
		return err
	}
	if !slices.ContainsFunc(all, func(r godo.DomainRecord) bool { return r.ID == id && r.Data == have.Value.address.String() }) {
		return nil
	}
	return ignoreGone(c.api.Domains.DeleteRecord(ctx, zone, id))
}

func (c *cloud) recordKind() *tasks.Kind[record] {
	request := func(name string, r record) *godo.DomainRecordEditRequest {
		return &godo.DomainRecordEditRequest{Type: "A", Name: relativeName(name, r.zone), Data: r.address.String(), TTL: r.ttl}
	}
	return &tasks.Kind[record]{
		KindInfo: tasks.KindInfo{Name: kindRecord},
		Fields: func(r *record) []tasks.Field {
			return []tasks.Field{tasks.Attr("domain", r.zone).Replaces(), tasks.Ref("value", &r.address), tasks.Attr("ttl", r.ttl)}
		},
		List: c.ourRecords,
		Create: func(ctx context.Context, name string, want record) (tasks.Outputs, error) {
			made, _, err := c.api.Domains.CreateRecord(ctx, want.zone, request(name, want))
			if err != nil {
				return nil, err
			}
			return tasks.Outputs{"id": strconv.Itoa(made.ID)}, c.changeLedger(ctx, func(l *ledger) { l.Records[want.zone] = append(l.Records[want.zone], made.ID) })
		},
		Update: func(ctx context.Context, have tasks.Found[record], want record, _ tasks.Changed) error {
			return errorOf(c.api.Domains.EditRecord(ctx, want.zone, number(have.ID), request(have.Name, want)))
		},
		Delete:   c.deleteRecord,
		ImportID: func(have tasks.Found[record]) string { return have.Value.zone + "," + have.ID },
		Terraform: func(name string, r record) tasks.Block {
			return tasks.Block{Attrs: attrs{"domain": r.zone, "type": "A", "name": relativeName(name, r.zone), "value": r.address, "ttl": r.ttl}}
		},
	}
}

// number reads back an id that was a number. Nothing has the id 0.
func number(id string) int {
	n, _ := strconv.Atoi(id)
	return n
}

// checkZone refuses a zone that is missing, and a name that is someone else's.
func (c *cloud) checkZone(ctx context.Context) error {
	zone, name := plainDomain(c.spec.API.DNSZone), plainDomain(c.spec.API.PublicName)
	if c.wantedZone = zone; zone == "" {
		return nil
	}
	if name != zone && !strings.HasSuffix(name, "."+zone) {
		return fmt.Errorf("spec.api.publicName: %s is not in the zone %s; change one of them", name, zone)
	}
	all, err := c.recordsIn(ctx, zone)
	if isGone(err) {
		return fmt.Errorf("spec.api.dnsZone: the account has no domain %s; add it, or leave dnsZone out to reach the API by address", zone)
	}
	if err != nil {
		return err
	}
	ours, err := c.ourRecords(ctx)
	for _, r := range all {
		isOurs := slices.ContainsFunc(ours, func(own tasks.Found[record]) bool { return number(own.ID) == r.ID })
		if err == nil && !isOurs && fullName(r.Name, zone) == name && slices.Contains([]string{"A", "AAAA", "CNAME"}, r.Type) {
			return fmt.Errorf("spec.api.publicName: %s has a record that is not this cluster's (%s %s); delete it, or choose another name", name, r.Type, r.Data)
		}
	}
	return err
}
