package gce

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"clusterctl/internal/google"
	"clusterctl/pkg/tasks"
)

// The schemes of a passthrough balancer, which are also the types of address.
const schemeInternal, schemeExternal = "INTERNAL", "EXTERNAL"

const keepSubnet = "workers find the control plane at this address; keep the subnet of the first control-plane group"

type address struct {
	name, scheme         string
	subnet               tasks.Value
	labels               map[string]string
	ip, labelFingerprint string
}

func (a address) outputs() tasks.Outputs { return tasks.Outputs{"address": a.ip} }

func (c *cloud) addresses(ctx context.Context) ([]tasks.Found[address], error) {
	all, err := google.List(ctx, "compute.addresses.list", c.compute.Addresses.List(c.project, c.region).Filter(c.byPrefix()),
		func(p *compute.AddressList) ([]*compute.Address, string) { return p.Items, p.NextPageToken })
	return ours(c.owner, all, err, func(a *compute.Address) (string, string, address) {
		return a.SelfLink, a.Description, address{a.Name, a.AddressType, reference(a.Subnetwork), a.Labels, a.Address, a.LabelFingerprint}
	})
}

func (c *cloud) addressKind() *tasks.Kind[address] {
	api := c.compute.Addresses
	label := func(ctx context.Context, want address, fingerprint string) error {
		return change(ctx, c.engine, "compute.addresses.setLabels",
			api.SetLabels(c.project, c.region, want.name, &compute.RegionSetLabelsRequest{Labels: want.labels, LabelFingerprint: fingerprint}))
	}
	return &tasks.Kind[address]{
		KindInfo: tasks.KindInfo{Name: kindAddress, OutputNames: []string{"address"}, DeleteAfter: []string{kindForwardingRule, kindRecord}},
		Fields: func(a *address) []tasks.Field {
			return []tasks.Field{
				tasks.Attr("name", a.name).Fixed(keepSubnet), tasks.Attr("address_type", a.scheme).Fixed(keepSubnet),
				tasks.Ref("subnetwork", &a.subnet).Fixed(keepSubnet), tasks.Map("labels", a.labels),
			}
		},
		List: c.addresses,
		Create: func(ctx context.Context, task string, want address) (tasks.Outputs, error) {
			request := &compute.Address{Name: want.name, Description: c.stamp(task), AddressType: want.scheme, Subnetwork: want.subnet.String()}
			if err := change(ctx, c.engine, "compute.addresses.create", api.Insert(c.project, c.region, request)); err != nil {
				return nil, err
			}
			made, err := google.Do(ctx, "compute.addresses.get", api.Get(c.project, c.region, want.name))
			if err == nil && len(want.labels) > 0 {
				err = label(ctx, want, made.LabelFingerprint)
			}
			return tasks.Outputs{"id": idOf(orZero(made).SelfLink), "address": orZero(made).Address}, err
		},
		Update: func(ctx context.Context, have tasks.Found[address], want address, _ tasks.Changed) error {
			return label(ctx, want, have.Value.labelFingerprint)
		},
		Delete: func(ctx context.Context, have tasks.Found[address]) error {
			return remove(ctx, c.engine, "compute.addresses.delete", api.Delete(c.project, c.region, have.Value.name))
		},
		Terraform: func(task string, a address) tasks.Block {
			return c.shape(task, attrs{
				"name": a.name, "region": c.region, "address_type": a.scheme, "subnetwork": when(a.scheme == schemeInternal, a.subnet), "labels": when(len(a.labels) > 0, a.labels),
			})
		},
	}
}

type healthCheck struct {
	name  string
	probe probe
}

type probe struct {
	Port int64  `json:"port"`
	Path string `json:"request_path"`
}

func (c *cloud) healthCheckKind() *tasks.Kind[healthCheck] {
	api := c.compute.RegionHealthChecks
	request := func(task string, h healthCheck) *compute.HealthCheck {
		return &compute.HealthCheck{Name: h.name, Description: c.stamp(task), Type: "HTTPS", HttpsHealthCheck: &compute.HTTPSHealthCheck{Port: h.probe.Port, RequestPath: h.probe.Path}}
	}
	return &tasks.Kind[healthCheck]{
		KindInfo: tasks.KindInfo{Name: kindHealthCheck, DeleteAfter: []string{kindBackend}},
		Fields: func(h *healthCheck) []tasks.Field {
			return []tasks.Field{tasks.Attr("name", h.name).Replaces(), tasks.Attr("https_health_check", h.probe)}
		},
		List: func(ctx context.Context) ([]tasks.Found[healthCheck], error) {
			all, err := google.List(ctx, "compute.regionHealthChecks.list", api.List(c.project, c.region).Filter(c.byPrefix()),
				func(p *compute.HealthCheckList) ([]*compute.HealthCheck, string) { return p.Items, p.NextPageToken })
			return ours(c.owner, all, err, func(h *compute.HealthCheck) (string, string, healthCheck) {
				return h.SelfLink, h.Description, healthCheck{h.Name, probe{orZero(h.HttpsHealthCheck).Port, orZero(h.HttpsHealthCheck).RequestPath}}
			})
		},
		Create: func(ctx context.Context, task string, want healthCheck) (tasks.Outputs, error) {
			return create(ctx, c.engine, "compute.regionHealthChecks.create", api.Insert(c.project, c.region, request(task, want)))
		},
		Update: func(ctx context.Context, have tasks.Found[healthCheck], want healthCheck, _ tasks.Changed) error {
			return change(ctx, c.engine, "compute.regionHealthChecks.update", api.Update(c.project, c.region, want.name, request(have.Name, want)))
		},
		Delete: func(ctx context.Context, have tasks.Found[healthCheck]) error {
			return remove(ctx, c.engine, "compute.regionHealthChecks.delete", api.Delete(c.project, c.region, have.Value.name))
		},
		Terraform: func(task string, h healthCheck) tasks.Block {
			return c.shape(task, attrs{"name": h.name, "region": c.region}, block("https_health_check", attrs{"port": h.probe.Port, "request_path": h.probe.Path}))
		},
	}
}

// backend is a balancer's backend service.
type backend struct {
	name, scheme string
	healthCheck  tasks.Value
	groups       []tasks.Value
	// records notes, as ZONE/NAME, the DNS records that point here. A record has no room for a stamp of its own.
	records     []string
	fingerprint string
}

// affinity sends both requests of a join to the machine that gave the challenge.
const affinity = "CLIENT_IP"

func (c *cloud) backends(ctx context.Context) ([]tasks.Found[backend], error) {
	all, err := google.List(ctx, "compute.regionBackendServices.list", c.compute.RegionBackendServices.List(c.project, c.region).Filter(c.byPrefix()),
		func(p *compute.BackendServiceList) ([]*compute.BackendService, string) {
			return p.Items, p.NextPageToken
		})
	return ours(c.owner, all, err, func(s *compute.BackendService) (string, string, backend) {
		b := backend{
			name: s.Name, scheme: s.LoadBalancingScheme, healthCheck: reference(strings.Join(s.HealthChecks, " ")), fingerprint: s.Fingerprint,
			records: strings.Fields(strings.ReplaceAll(note(s.Description, "records"), ",", " ")),
		}
		for _, member := range s.Backends {
			b.groups = append(b.groups, tasks.Text(linkBase+idOf(member.Group)))
		}
		return s.SelfLink, s.Description, b
	})
}

func (c *cloud) backendStamp(task string, b backend) string {
	if len(b.records) == 0 {
		return c.stamp(task)
	}
	return c.stamp(task, "records="+strings.Join(b.records, ","))
}

func (c *cloud) backendRequest(task string, b backend) *compute.BackendService {
	request := &compute.BackendService{
		Name: b.name, Description: c.backendStamp(task, b), LoadBalancingScheme: b.scheme, Protocol: "TCP", SessionAffinity: affinity,
		HealthChecks: []string{b.healthCheck.String()}, Fingerprint: b.fingerprint, ForceSendFields: []string{"Backends"},
	}
	for _, group := range tasks.Strings(b.groups) {
		request.Backends = append(request.Backends, &compute.Backend{Group: group, BalancingMode: "CONNECTION"})
	}
	return request
}

func (c *cloud) updateBackend(ctx context.Context, have tasks.Found[backend], want backend, _ tasks.Changed) error {
	want.fingerprint = have.Value.fingerprint
	return change(ctx, c.engine, "compute.regionBackendServices.update", c.compute.RegionBackendServices.Patch(c.project, c.region, want.name, c.backendRequest(have.Name, want)))
}

func (c *cloud) backendKind() *tasks.Kind[backend] {
	api := c.compute.RegionBackendServices
	return &tasks.Kind[backend]{
		KindInfo: tasks.KindInfo{Name: kindBackend, DeleteAfter: []string{kindForwardingRule, kindRecord}},
		Fields: func(b *backend) []tasks.Field {
			return []tasks.Field{
				tasks.Attr("name", b.name).Replaces(), tasks.Attr("load_balancing_scheme", b.scheme).Replaces(), tasks.Ref("health_checks", &b.healthCheck),
				tasks.Refs("backend", &b.groups).Unordered(), tasks.Attr("description.records", b.records).Unordered(),
			}
		},
		// A member that is leaving serves until it has been drained.
		Hold: func(have, want backend) backend {
			want.groups, want.records = union(have.groups, want.groups), distinct(slices.Concat(have.records, want.records))
			return want
		},
		List: c.backends,
		Create: func(ctx context.Context, task string, want backend) (tasks.Outputs, error) {
			return create(ctx, c.engine, "compute.regionBackendServices.create", api.Insert(c.project, c.region, c.backendRequest(task, want)))
		},
		Update: c.updateBackend,
		Delete: func(ctx context.Context, have tasks.Found[backend]) error {
			return remove(ctx, c.engine, "compute.regionBackendServices.delete", api.Delete(c.project, c.region, have.Value.name))
		},
		Terraform: func(task string, b backend) tasks.Block {
			shape := c.shape(task, attrs{
				"name": b.name, "region": c.region, "description": c.backendStamp(task, b), "load_balancing_scheme": b.scheme,
				"protocol": "TCP", "session_affinity": affinity, "health_checks": []tasks.Value{b.healthCheck},
			})
			for _, group := range b.groups {
				shape.Blocks = append(shape.Blocks, block("backend", attrs{"group": group, "balancing_mode": "CONNECTION"}))
			}
			return shape
		},
	}
}

type forwardingRule struct {
	name, scheme        string
	ip, backend, subnet tasks.Value
	ports               []string
	labels              map[string]string
	labelFingerprint    string
}

func (c *cloud) forwardingRuleKind() *tasks.Kind[forwardingRule] {
	api := c.compute.ForwardingRules
	label := func(ctx context.Context, want forwardingRule, fingerprint string) error {
		return change(ctx, c.engine, "compute.forwardingRules.setLabels",
			api.SetLabels(c.project, c.region, want.name, &compute.RegionSetLabelsRequest{Labels: want.labels, LabelFingerprint: fingerprint}))
	}
	return &tasks.Kind[forwardingRule]{
		KindInfo: tasks.KindInfo{Name: kindForwardingRule},
		Fields: func(r *forwardingRule) []tasks.Field {
			return []tasks.Field{
				tasks.Attr("name", r.name).Replaces(), tasks.Attr("load_balancing_scheme", r.scheme).Replaces(), tasks.Ref("ip_address", &r.ip).Replaces(),
				tasks.Ref("backend_service", &r.backend).Replaces(), tasks.Ref("subnetwork", &r.subnet).Replaces(),
				tasks.Attr("ports", r.ports).Unordered().Replaces(), tasks.Map("labels", r.labels),
			}
		},
		List: func(ctx context.Context) ([]tasks.Found[forwardingRule], error) {
			all, err := google.List(ctx, "compute.forwardingRules.list", api.List(c.project, c.region).Filter(c.byPrefix()),
				func(p *compute.ForwardingRuleList) ([]*compute.ForwardingRule, string) {
					return p.Items, p.NextPageToken
				})
			return ours(c.owner, all, err, func(r *compute.ForwardingRule) (string, string, forwardingRule) {
				return r.SelfLink, r.Description, forwardingRule{
					r.Name, r.LoadBalancingScheme, tasks.Text(r.IPAddress), reference(r.BackendService), reference(r.Subnetwork), r.Ports, r.Labels, r.LabelFingerprint,
				}
			})
		},
		Create: func(ctx context.Context, task string, want forwardingRule) (tasks.Outputs, error) {
			outputs, err := create(ctx, c.engine, "compute.forwardingRules.create", api.Insert(c.project, c.region, &compute.ForwardingRule{
				Name: want.name, Description: c.stamp(task), LoadBalancingScheme: want.scheme, IPProtocol: "TCP", IPAddress: want.ip.String(), Ports: want.ports,
				BackendService: want.backend.String(), Subnetwork: want.subnet.String(), AllowGlobalAccess: want.scheme == schemeInternal,
			}))
			if err != nil || len(want.labels) == 0 {
				return outputs, err
			}
			made, err := google.Do(ctx, "compute.forwardingRules.get", api.Get(c.project, c.region, want.name))
			if err != nil {
				return nil, err
			}
			return outputs, label(ctx, want, made.LabelFingerprint)
		},
		Update: func(ctx context.Context, have tasks.Found[forwardingRule], want forwardingRule, _ tasks.Changed) error {
			return label(ctx, want, have.Value.labelFingerprint)
		},
		Delete: func(ctx context.Context, have tasks.Found[forwardingRule]) error {
			return remove(ctx, c.engine, "compute.forwardingRules.delete", api.Delete(c.project, c.region, have.Value.name))
		},
		Terraform: func(task string, r forwardingRule) tasks.Block {
			internal := r.scheme == schemeInternal
			return c.shape(task, attrs{
				"name": r.name, "region": c.region, "load_balancing_scheme": r.scheme, "ip_protocol": "TCP", "ip_address": r.ip, "ports": r.ports, "backend_service": r.backend,
				"subnetwork": when(internal, r.subnet), "allow_global_access": when(internal, true), "labels": when(len(r.labels) > 0, r.labels),
			})
		},
	}
}
