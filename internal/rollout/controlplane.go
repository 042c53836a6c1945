package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/assets"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
)

func onControlPlane(s Step) bool { return s.Group.Role == apis.RoleControlPlane }

func (s Step) upgradesEtcd() bool {
	return s.from != nil && s.from.Etcd != nil && s.to.Etcd != nil && s.from.Etcd.Version != s.to.Etcd.Version
}

func (s Step) upgrades() bool {
	return s.upgradesEtcd() || s.from != nil && s.to != nil && s.from.KubernetesVersion != s.to.KubernetesVersion
}

func (r *Roll) members() []*model.Group {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(g *model.Group) bool { return g.Role != apis.RoleControlPlane })
}

// backUpBeforeUpgrade takes a backup unless an API server has already moved, when the one from before still counts.
func (r *Roll) backUpBeforeUpgrade(ctx context.Context, steps []Step) error {
	waiting := slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return !onControlPlane(s) || !s.upgrades() })
	if r.silent || len(waiting) == 0 || len(waiting) < len(r.members()) && r.view.Assignments.Upgrading {
		return nil
	}
	err := r.await(ctx, healthTimeout(r.Groups[0]), func() error {
		if !slices.ContainsFunc(r.view.Machines, r.etcdHealthy) {
			return errors.New("an upgrade begins with a backup, and no etcd member is healthy; see validate cluster")
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.Progress.Step("Backing up etcd before the upgrade")
	answer, err := r.World.Ask(ctx, node.Request{Kind: node.TakeBackup, Reason: "upgrade"})
	if err != nil {
		return fmt.Errorf("backing up before the upgrade: %w", err)
	}
	return r.assign(ctx, func(a *node.Assignments) { a.UpgradeBackup, a.Upgrading = answer.Result, true })
}

// endUpgrade makes the next upgrade take a backup of its own.
func (r *Roll) endUpgrade(ctx context.Context) error {
	if r.partial() || !r.view.Assignments.Upgrading {
		return nil
	}
	return r.assign(ctx, func(a *node.Assignments) { a.Upgrading = false })
}

// upgradeEtcd moves every member to the new etcd and changes nothing else, since this step is never undone.
func (r *Roll) upgradeEtcd(ctx context.Context) error {
	for range r.members() {
		steps, err := r.pending(ctx, func(s Step) bool { return onControlPlane(s) && s.upgradesEtcd() })
		if err != nil || len(steps) == 0 || r.silent {
			return err
		}
		step, between := steps[0], *steps[0].from
		between.Etcd, between.Manifests = step.to.Etcd, maps.Clone(between.Manifests)
		between.Manifests[assets.Etcd] = step.to.Manifests[assets.Etcd]
		isImage := func(f assets.File) bool { return f.Name == assets.Etcd+"-image" }
		between.Downloads = slices.DeleteFunc(slices.Clone(between.Downloads), isImage)
		if at := slices.IndexFunc(step.to.Downloads, isImage); at >= 0 {
			between.Downloads = append(between.Downloads, step.to.Downloads[at])
		}
		step.How, step.Reasons, step.to = cloudup.InPlace, []string{reasonEtcd}, &between
		if step.toHash, err = r.World.Stage(ctx, &between); err != nil {
			return err
		}
		if err := r.rollMember(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

func (r *Roll) rollControlPlane(ctx context.Context) error {
	done := map[string]bool{}
	for {
		steps, err := r.pending(ctx, onControlPlane)
		if err != nil {
			return err
		}
		if len(steps) == 0 {
			if err := r.endUpgrade(ctx); err != nil {
				return err
			}
			return r.moveMembersLaunch(ctx)
		}
		step := steps[0]
		if done[step.Group.Name] {
			return stillStale(step)
		}
		done[step.Group.Name] = true
		if err := r.rollMember(ctx, step); err != nil {
			return err
		}
	}
}

// moveMembersLaunch covers the members that have no machine just now, and the one whose turn an interrupted roll did not see end.
func (r *Roll) moveMembersLaunch(ctx context.Context) error {
	for _, g := range r.members() {
		machines := r.view.attached(g.Name)
		if r.partial() && (len(machines) == 0 || r.view.RevisionOf(machines[0]) != r.view.Target.Groups[g.Name] || g.RevisionHash != r.view.Target.Groups[g.Name]) {
			continue
		}
		if err := r.moveLaunch(ctx, g, g.RevisionHash); err != nil {
			return err
		}
	}
	return nil
}

func stillStale(s Step) error {
	return fmt.Errorf("%s has just been rolled and still differs from the spec in %v; its group's template is out of date, so apply first: update cluster --yes, or Terraform", s.Machine.Name, s.Reasons)
}

func (r *Roll) rollMember(ctx context.Context, s Step) error {
	r.announce([]Step{s})
	if !s.quiet() {
		if err := r.awaitPeers(ctx, s); err != nil {
			return err
		}
	}
	if s.How == cloudup.ByReplace {
		return r.replaceMember(ctx, s)
	}
	// If the machine dies in its turn, its data may already be the new etcd's.
	launch := func(a *node.Assignments) { a.Launch[s.Group.Name] = s.toHash }
	var err error
	if s.upgradesEtcd() {
		err = r.assign(ctx, launch)
	}
	if err == nil && s.StopsAPI() {
		err = r.withdraw(ctx, s.Machine, s.stopsEtcd())
	}
	if err == nil {
		err = r.updateInPlace(ctx, []Step{s})
	}
	if err != nil {
		return r.giveUp(ctx, err, s.Machine)
	}
	if r.partial() && !s.upgrades() {
		return nil
	}
	return r.assign(ctx, launch)
}

// awaitPeers waits until the rest of the control plane can do without the step's machine, on reports made after it began to wait.
func (r *Roll) awaitPeers(ctx context.Context, s Step) error {
	if r.silent {
		return nil
	}
	serial, err := r.World.Assign(ctx, func(*node.Assignments) {})
	if err != nil {
		return err
	}
	err = r.await(ctx, patience(s.Group), func() error {
		// What is down already cannot be made worse, and may be what the step mends.
		current := func(m cloudup.Machine) bool { return r.view.Reports[m.ID].Serial >= serial }
		if r.fresh(s.Machine) && !current(s.Machine) {
			return fmt.Errorf("%s has not reported just now", s.Machine.Name)
		}
		if !r.etcdHealthy(s.Machine) {
			return nil
		}
		serves := r.view.Reports[s.Machine.ID].Healthy
		for _, g := range r.members() {
			if g.Name == s.Machine.Group {
				continue
			}
			peers := r.view.attached(g.Name)
			switch {
			case len(peers) == 0:
				return fmt.Errorf("etcd member %s has no machine", g.Name)
			case !current(peers[0]):
				return fmt.Errorf("etcd member %s has not reported just now", g.Name)
			case !r.etcdHealthy(peers[0]):
				return fmt.Errorf("etcd member %s is not healthy", g.Name)
			case serves && !r.view.Reports[peers[0].ID].Healthy:
				return r.unhealthy(peers[0])
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("not stopping %s while another control-plane machine is down: %w\nsee validate cluster", s.Machine.Name, err)
	}
	return nil
}

// withdraw takes a machine out of the balancer and, if its etcd will stop, has it give up the lead.
func (r *Roll) withdraw(ctx context.Context, m cloudup.Machine, stopsEtcd bool) error {
	if !slices.ContainsFunc(r.members(), func(g *model.Group) bool { return g.Name != m.Group }) {
		return nil
	}
	if other, exists := r.view.machine(r.view.Assignments.Withdrawn); exists && other.ID != m.ID && r.group(other.Group) != nil {
		if err := r.restore(ctx, other); err != nil {
			return err
		}
	}
	if err := r.assign(ctx, func(a *node.Assignments) { a.Withdrawn = m.ID }); err != nil {
		return err
	}
	if err := r.World.SetServing(ctx, m, false); err != nil {
		return fmt.Errorf("taking %s out of the balancer: %w", m.Name, err)
	}
	if stopsEtcd && !r.silent && r.etcdHealthy(m) {
		if _, err := r.World.Ask(ctx, node.Request{Kind: node.MoveLeader, Member: m.Group}); err != nil {
			return fmt.Errorf("moving etcd's leadership from %s: %w", m.Name, err)
		}
	}
	return nil
}

// standDown takes a machine out of service and lets its API server finish the requests that it holds.
func (r *Roll) standDown(ctx context.Context, g *model.Group, m cloudup.Machine) error {
	err := r.drain(ctx, g, m)
	if err == nil {
		err = r.withdraw(ctx, m, true)
	}
	if err != nil {
		return r.giveUp(ctx, err, m)
	}
	if !r.fresh(m) {
		return nil
	}
	err = r.assign(ctx, func(a *node.Assignments) {
		a.Machines[m.ID] = node.Turn{Revision: r.view.RevisionOf(m), Attempt: a.Serial, StandDown: true}
	})
	if err != nil {
		return err
	}
	err = r.await(ctx, time.Minute, func() error {
		if _, exists := r.view.machine(m.ID); exists && !r.view.Reports[m.ID].StoodDown {
			return fmt.Errorf("the API server on %s is finishing its requests", m.Name)
		}
		return nil
	})
	if errors.Is(err, errTimedOut) {
		return nil
	}
	return err
}

func (r *Roll) replaceMember(ctx context.Context, s Step) error {
	g, previous := s.Group, r.view.RevisionOf(s.Machine)
	if err := r.standDown(ctx, g, s.Machine); err != nil {
		return err
	}
	// A drain can be long, so look at the others again.
	if err := r.awaitPeers(ctx, s); err != nil {
		return err
	}
	if err := r.relaunch(ctx, g, s.Machine, s.toHash); err != nil {
		return err
	}
	failure := r.awaitMember(ctx, g)
	replacements := r.view.attached(g.Name)
	if !errors.Is(failure, errTimedOut) {
		return failure
	}
	r.Progress.Step("Starting " + g.Name + " again as it was")
	err := r.World.RevertTemplate(ctx, g.Name)
	if err == nil && len(replacements) > 0 {
		err = r.relaunch(ctx, g, replacements[0], previous)
	}
	if err == nil {
		err = r.awaitMember(ctx, g)
	}
	if err == nil {
		err = fmt.Errorf("%s was started again from the previous template, and is healthy", g.Name)
	}
	return fmt.Errorf("the replacement of %s did not become healthy: %w\n%w\n%s", s.Machine.Name, failure, err, wayBack)
}

func (r *Roll) relaunch(ctx context.Context, g *model.Group, m cloudup.Machine, revision string) error {
	if err := r.assign(ctx, func(a *node.Assignments) { a.Launch[g.Name] = revision }); err != nil {
		return err
	}
	return r.terminate(ctx, m, false)
}

func (r *Roll) awaitMember(ctx context.Context, g *model.Group) error {
	waitingFor := cloudup.Machine{Group: g.Name}
	err := r.await(ctx, patience(g), func() error {
		machines := r.view.attached(g.Name)
		if len(machines) == 0 {
			return fmt.Errorf("group %s has not started a machine", g.Name)
		}
		waitingFor = machines[0]
		return r.unhealthy(waitingFor)
	})
	if err != nil {
		return r.withConsole(ctx, err, waitingFor)
	}
	return nil
}

// removeDeadMembers comes before all else, since etcd lets no new member in while one is down, and no member is rolled until all are in.
func (r *Roll) removeDeadMembers(ctx context.Context) error {
	leaving := r.leavingMembers()
	maps.DeleteFunc(leaving, func(_ string, m cloudup.Machine) bool { return r.fresh(m) })
	if len(leaving) == 0 {
		return nil
	}
	if err := r.remove(ctx, leaving); err != nil {
		return err
	}
	r.removed = slices.Collect(maps.Keys(leaving))
	return r.observe(ctx)
}

// removeMembers takes the members that have left the spec out of etcd. Their machines and volumes go afterwards, with the plan's deletes.
func (r *Roll) removeMembers(ctx context.Context) error { return r.remove(ctx, r.leavingMembers()) }

// leavingMembers maps each to its machine, which has no id if there is none.
func (r *Roll) leavingMembers() map[string]cloudup.Machine {
	leaving := map[string]cloudup.Machine{}
	for _, m := range r.view.Machines {
		if status := r.view.Reports[m.ID].Etcd; status != nil && r.group(m.Group) != nil {
			for _, peer := range status.Members {
				if _, known := leaving[peer.Name]; !known && peer.Name != "" && r.group(peer.Name) == nil {
					leaving[peer.Name] = cloudup.Machine{Group: peer.Name, Name: peer.Name}
				}
			}
		}
		if m.Role == apis.RoleControlPlane && r.group(m.Group) == nil {
			leaving[m.Group] = m
		}
	}
	maps.DeleteFunc(leaving, func(name string, _ cloudup.Machine) bool { return slices.Contains(r.removed, name) })
	return leaving
}

func (r *Roll) remove(ctx context.Context, leaving map[string]cloudup.Machine) error {
	if len(leaving) == 0 || r.partial() || r.silent {
		return nil
	}
	r.Progress.Step("Backing up etcd before it shrinks")
	if _, err := r.World.Ask(ctx, node.Request{Kind: node.TakeBackup, Reason: "resize"}); err != nil {
		return fmt.Errorf("backing up before the resize: %w", err)
	}
	stays := r.members()[0]
	for _, name := range slices.Sorted(maps.Keys(leaving)) {
		r.Progress.Step("Removing etcd member " + name)
		m := leaving[name]
		if err := r.awaitPeers(ctx, Step{Machine: m, Group: stays}); err != nil {
			return err
		}
		if m.ID != "" {
			if err := r.standDown(ctx, stays, m); err != nil {
				return err
			}
		}
		if _, err := r.World.Ask(ctx, node.Request{Kind: node.RemoveMember, Member: name}); err != nil {
			return fmt.Errorf("removing etcd member %s: %w", name, err)
		}
	}
	return nil
}
