package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
)

const (
	oldType model.Fingerprint = "aaaaaa-aaaaaa"
	newType model.Fingerprint = "bbbbbb-aaaaaa"
)

// newSim returns a healthy cluster at Kubernetes 1.33 and etcd 3.5.
func newSim(seed uint64, members, workers int, limits apis.RollingUpdate) *sim {
	s := &sim{
		rng: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), killAfter: math.MaxInt,
		revisions: map[string]*node.Revision{}, sizes: map[string]int{}, templates: map[string]model.Fingerprint{},
		assignments: node.Assignments{Launch: map[string]string{}, Machines: map[string]node.Turn{}, APIVersion: "1.33.4"},
		badRevision: func(r *node.Revision) bool { return r.Sysctls["broken"] != "" }, onLaunch: func(*simMachine) {},
	}
	s.spec.Revision = func(_ context.Context, hash string) (*node.Revision, error) { return s.revisions[hash], nil }
	add := func(name string, role apis.Role, size, largest int) {
		g := &model.Group{Name: name, Role: role, Spec: &apis.InstanceGroup{Name: name}, MinSize: size, MaxSize: largest, Fingerprint: oldType, RollingUpdate: limits}
		g.Revision = &node.Revision{Group: name, Role: role, KubernetesVersion: "1.33.4"}
		if role == apis.RoleControlPlane {
			g.Revision.Etcd, g.Revision.Manifests = &node.Etcd{Version: "3.5"}, map[string]string{reasonEtcd: "3.5", reasonAPIServer: "1.33"}
		}
		s.spec.Groups, s.sizes[name] = append(s.spec.Groups, g), size
	}
	for i := range members {
		add(fmt.Sprintf("member%d", i), apis.RoleControlPlane, 1, 1)
	}
	add("nodes", apis.RoleNode, workers, workers+int(seed%2))
	s.change(func(*model.Group, *node.Revision) {})
	for _, g := range s.spec.Groups {
		s.assignments.Launch[g.Name] = g.RevisionHash
	}
	s.settled = maps.Clone(s.templates)
	s.rest()
	return s
}

// change is an apply's first phase: new templates and revisions, which no machine has yet.
func (s *sim) change(edit func(*model.Group, *node.Revision)) {
	for _, g := range s.spec.Groups {
		revision := *g.Revision
		revision.Manifests = maps.Clone(revision.Manifests)
		edit(g, &revision)
		_, g.RevisionHash = node.Encode(&revision)
		g.Revision, s.revisions[g.RevisionHash], s.templates[g.Name] = &revision, &revision, g.Fingerprint
	}
}

func (s *sim) rest() {
	for range 60 {
		s.now = s.now.Add(2 * time.Second)
		s.tick()
	}
}

func (s *sim) roll(options Options) error {
	return (&Roll{Spec: s.spec, Options: options, World: s, Progress: s}).Run(context.Background())
}

func (s *sim) ids() (ids []string) {
	for _, m := range s.machines {
		ids = append(ids, m.ID)
	}
	return ids
}

// demandDone checks all that a finished roll promises.
func (s *sim) demandDone(t *testing.T) {
	t.Helper()
	if len(s.violations) > 0 {
		t.Fatal(strings.Join(s.violations, "\n"))
	}
	s.rest()
	if steps, err := Pending(t.Context(), s.spec, s.view()); err != nil || len(steps) > 0 {
		t.Fatalf("still pending: %v %v", steps[0].Roll(), err)
	}
	for _, m := range s.machines {
		if m.Detached || m.cordoned || m.marked || m.withdrawn || !s.healthy(m) {
			t.Fatalf("left out of service: %+v", *m)
		}
	}
	for _, g := range s.spec.Groups {
		size := len(s.view().attached(g.Name))
		if size != s.sizes[g.Name] || size < g.MinSize || size > g.MaxSize || s.assignments.Launch[g.Name] != g.RevisionHash {
			t.Fatalf("group %s has %d machines, asks for %d, and starts them on %.8s", g.Name, size, s.sizes[g.Name], s.assignments.Launch[g.Name])
		}
	}
}

func upgrade(g *model.Group, r *node.Revision) {
	if r.KubernetesVersion = "1.34.3"; g.Role == apis.RoleControlPlane {
		r.Etcd, r.Manifests = &node.Etcd{Version: "3.6"}, map[string]string{reasonEtcd: "3.6", reasonAPIServer: "1.34"}
	}
}

func newMachineType(g *model.Group, _ *node.Revision) { g.Fingerprint = newType }

func TestRollsKeepQuorumAvailabilityAndSkewThroughKillsAndChurn(t *testing.T) {
	changes := []func(*model.Group, *node.Revision){
		upgrade,
		newMachineType,
		func(g *model.Group, r *node.Revision) { upgrade(g, r); newMachineType(g, r) },
		func(_ *model.Group, r *node.Revision) { r.Sysctls = map[string]string{"a": "1"} },
		func(g *model.Group, r *node.Revision) { g.RollingUpdate.Strategy = apis.StrategyReplace; upgrade(g, r) },
		nil, // --force
	}
	limits := []apis.RollingUpdate{{MaxSurge: "1"}, {MaxSurge: "6"}, {MaxSurge: "0", MaxUnavailable: "1"}, {MaxSurge: "50%", MaxUnavailable: "34%"}}
	for seed := range uint64(400) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			pick := rand.New(rand.NewPCG(seed, 1))
			s := newSim(seed, []int{1, 3, 5}[pick.IntN(3)], []int{0, 1, 3, 6}[pick.IntN(4)], limits[pick.IntN(len(limits))])
			before, change := s.ids(), changes[pick.IntN(len(changes))]
			if change != nil {
				s.change(change)
			}
			s.churn = []float64{0, 0.03}[pick.IntN(2)]
			for kills := pick.IntN(6); ; kills-- {
				if s.killAfter = math.MaxInt; kills > 0 {
					s.killAfter = 1 + pick.IntN(25)
				}
				// Once nothing condemned is left, --force would begin a second roll.
				force := change == nil && (len(s.terminated) == 0 || slices.ContainsFunc(s.ids(), func(id string) bool { return slices.Contains(s.assignments.Condemned, id) }))
				err := s.roll(Options{Force: force})
				if err == nil {
					break
				}
				if !errors.Is(err, errKilled) {
					t.Fatal(err)
				}
				for range pick.IntN(15) {
					_ = s.Sleep(t.Context(), 0)
				}
			}
			s.demandDone(t)
			for _, id := range s.terminated {
				if s.churn == 0 && !slices.Contains(before, id) {
					t.Fatalf("%s, a replacement, was replaced again", id)
				}
			}
			replaced := len(s.terminated)
			s.churn, s.killAfter = 0, math.MaxInt
			if err := s.roll(Options{}); err != nil || len(s.terminated) != replaced {
				t.Fatalf("a second roll terminated %v: %v", s.terminated[replaced:], err)
			}
		})
	}
}

func TestAReplacementWhoseEtcdNeverJoinsStopsTheRoll(t *testing.T) {
	s := newSim(1, 3, 2, apis.RollingUpdate{MaxSurge: "1"})
	before := s.ids()
	s.change(newMachineType)
	s.onLaunch = func(m *simMachine) { m.lonely = m.Fingerprint == newType }
	err := s.roll(Options{})
	if err == nil || !strings.Contains(err.Error(), "started again from the previous template") {
		t.Fatalf("got %v", err)
	}
	originals := slices.DeleteFunc(slices.Clone(s.terminated), func(id string) bool { return !slices.Contains(before, id) })
	if len(originals) != 1 || len(s.find(s.votes)) != 3 || len(s.violations) > 0 {
		t.Errorf("terminated %v; %d members vote; %v", s.terminated, len(s.find(s.votes)), s.violations)
	}
}

func TestAHealthyMemberIsNotStoppedWhileAnotherIsDown(t *testing.T) {
	s := newSim(2, 3, 2, apis.RollingUpdate{MaxSurge: "1"})
	down, up := s.find(s.votes)[0], s.find(s.votes)[1]
	down.dead = true
	err := s.roll(Options{Force: true, Instances: []string{up.ID}})
	if err == nil || !strings.Contains(err.Error(), "not stopping "+up.ID) || len(s.terminated) > 0 || up.withdrawn {
		t.Fatalf("terminated %v: %v", s.terminated, err)
	}
	if err := s.roll(Options{Force: true, Instances: []string{down.ID}}); err != nil || !slices.Equal(s.terminated, []string{down.ID}) {
		t.Fatalf("the member that is down should be replaceable; terminated %v: %v", s.terminated, err)
	}
}

func TestABadConfigTouchesOnlyTheCanary(t *testing.T) {
	s := newSim(4, 3, 6, apis.RollingUpdate{MaxSurge: "6"})
	good := s.assignments.Launch["nodes"]
	s.change(func(g *model.Group, r *node.Revision) {
		if g.Role == apis.RoleNode {
			r.Sysctls = map[string]string{"broken": "yes"}
		}
	})
	err := s.roll(Options{})
	if err == nil || !strings.Contains(err.Error(), "back on its last good config") {
		t.Fatalf("got %v", err)
	}
	if len(s.assignments.Machines) != 1 || s.assignments.Launch["nodes"] != good {
		t.Errorf("turns %v; new machines start on the bad config: %t", s.assignments.Machines, s.assignments.Launch["nodes"] != good)
	}
	s.change(func(_ *model.Group, r *node.Revision) { r.Sysctls = nil })
	if err := s.roll(Options{}); err != nil {
		t.Fatal(err)
	}
	s.demandDone(t)
}

func TestAWorkerThatNeverJoinsIsRemovedAndTheOldOneStays(t *testing.T) {
	s := newSim(6, 1, 3, apis.RollingUpdate{MaxSurge: "2"})
	before := s.ids()
	s.change(func(g *model.Group, r *node.Revision) {
		if g.Role == apis.RoleNode {
			newMachineType(g, r)
		}
	})
	s.onLaunch = func(m *simMachine) { m.dead = true }
	err := s.roll(Options{})
	if err == nil || !strings.Contains(err.Error(), "console lines") {
		t.Fatalf("got %v", err)
	}
	s.change(func(g *model.Group, _ *node.Revision) { g.Fingerprint = oldType })
	s.demandDone(t)
	if !slices.Equal(s.ids(), before) {
		t.Errorf("machines went from %v to %v", before, s.ids())
	}
}

func TestAFailedSurgeEndsNoOlderWorkerUndrained(t *testing.T) {
	s := newSim(6, 1, 3, apis.RollingUpdate{MaxSurge: "1"})
	workers := s.find(func(m *simMachine) bool { return m.Role == apis.RoleNode })
	chosen, silent := workers[0], workers[1]
	silent.dead = true
	if err := s.roll(Options{Force: true, Instances: []string{chosen.ID}}); !errors.Is(err, errTimedOut) {
		t.Fatalf("got %v", err)
	}
	if slices.Contains(s.terminated, silent.ID) && !silent.drained || chosen.Detached || len(s.violations) > 0 {
		t.Errorf("terminated %v; %s drained: %t; %s detached: %t; %v", s.terminated, silent.ID, silent.drained, chosen.ID, chosen.Detached, s.violations)
	}
}

func TestOnlyMachinesOutsideTheirGroupsSubnetsAreReplaced(t *testing.T) {
	g := &model.Group{Name: "nodes", Fingerprint: oldType, Subnets: []apis.Subnet{{Zone: "a", CIDR: "10.0.1.0/24"}, {Zone: "a", ID: "theirs"}}}
	for _, c := range []struct{ zone, subnet, address, want string }{
		{"a", "ours", "10.0.1.5", ""},
		{"a", "theirs", "10.0.2.5", ""},
		{"a", "former", "10.0.3.5", "subnets"},
		{"b", "former", "10.0.3.5", "zones"},
		{"a", "", "10.0.3.5", ""},
		{"a", "ours", "", ""},
	} {
		m := cloudup.Machine{Group: g.Name, Fingerprint: oldType, Zone: c.zone, SubnetID: c.subnet, PrivateAddress: c.address}
		step, err := stepFor(t.Context(), Spec{}, View{}, g, m)
		if err != nil || strings.Join(step.Reasons, " ") != c.want || c.want != "" && step.How != cloudup.ByReplace {
			t.Errorf("%+v: got %s for %v: %v", c, step.How, step.Reasons, err)
		}
	}
}

func TestARollStopsIfReplacementsStartInTheFormerSubnet(t *testing.T) {
	s := newSim(6, 1, 2, apis.RollingUpdate{MaxSurge: "1"})
	s.onLaunch = func(m *simMachine) { m.SubnetID = "former" }
	for _, m := range s.machines {
		s.onLaunch(m)
	}
	s.spec.group("nodes").Subnets, s.killAfter = []apis.Subnet{{ID: "next"}}, 1000
	if err := s.roll(Options{}); err == nil || !strings.Contains(err.Error(), "still differs from the spec in [subnets]") {
		t.Fatalf("got %v", err)
	}
}

func TestWorkersDoNotMoveAheadOfTheControlPlane(t *testing.T) {
	s := newSim(8, 3, 2, apis.RollingUpdate{MaxSurge: "1"})
	launch := maps.Clone(s.assignments.Launch)
	s.change(upgrade)
	if err := Advance(t.Context(), s.spec, s.view(), s.Assign); err != nil || !maps.Equal(launch, s.assignments.Launch) {
		t.Errorf("an apply with no roll moved what new machines start on: %v", err)
	}
	if err := s.roll(Options{InstanceGroups: []string{"nodes"}}); err == nil || !strings.Contains(err.Error(), "roll the control plane first") {
		t.Errorf("got %v", err)
	}
}
