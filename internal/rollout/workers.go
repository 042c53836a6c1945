package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
)

func (r *Roll) rollOtherGroups(ctx context.Context) error {
	if err := r.observe(ctx); err != nil {
		return err
	}
	oldest, err := oldestAPIVersion(ctx, r.Spec, r.view)
	if err != nil {
		return err
	}
	if oldest != r.view.Assignments.APIVersion {
		if err := r.assign(ctx, func(a *node.Assignments) { a.APIVersion = oldest }); err != nil {
			return err
		}
	}
	for _, g := range r.Groups {
		if g.Role == apis.RoleControlPlane {
			continue
		}
		if err := r.rollGroup(ctx, g, oldest); err != nil {
			return err
		}
	}
	return nil
}

// limits returns how many machines of a group may be extra, and how many missing.
func (r *Roll) limits(g *model.Group) (surge, unavailable int) {
	size := max(len(r.view.attached(g.Name)), 1)
	surge, unavailable = g.RollingUpdate.MaxSurge.Of(size, true), g.RollingUpdate.MaxUnavailable.Of(size, false)
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return surge, unavailable
}

// rollGroup goes batch by batch, looking afresh each time, so that it also meets machines that an autoscaler starts meanwhile.
func (r *Roll) rollGroup(ctx context.Context, g *model.Group, oldestAPI string) error {
	turns := map[string]bool{}
	for canary := true; ; canary = false {
		steps, err := r.pending(ctx, func(s Step) bool { return s.Group == g })
		if err != nil || len(steps) == 0 {
			return err
		}
		if g.Revision != nil && node.Minor(g.Revision.KubernetesVersion) > node.Minor(oldestAPI) {
			return fmt.Errorf("group %s would run kubelet %s against an API server at %s; roll the control plane first", g.Name, g.Revision.KubernetesVersion, oldestAPI)
		}
		first := steps[0]
		if turns[first.Machine.ID] && first.How == cloudup.InPlace {
			return stillStale(first)
		}
		steps = slices.DeleteFunc(steps, func(s Step) bool { return s.How != first.How })
		if err := r.taint(ctx, steps); err != nil {
			return err
		}
		batch, surge := r.nextBatch(g, steps, canary)
		r.announce(batch)
		for _, s := range batch {
			turns[s.Machine.ID] = true
		}
		if first.How == cloudup.ByReplace {
			err = r.replaceWorkers(ctx, g, batch, surge)
		} else if err = r.updateInPlace(ctx, batch); err == nil && !r.partial() {
			err = r.moveLaunch(ctx, g, g.RevisionHash)
		}
		if err != nil {
			return r.giveUp(ctx, err, machinesOf(steps)...)
		}
	}
}

// nextBatch picks the machines to roll together. The first so many of them get a replacement before they stop.
func (r *Roll) nextBatch(g *model.Group, steps []Step, canary bool) (batch []Step, surge int) {
	surge, unavailable := r.limits(g)
	size := surge + unavailable
	switch first := steps[0]; {
	case canary:
		size = 1
	case !slices.ContainsFunc(steps, func(s Step) bool { return !s.quiet() }):
		size = len(steps)
	case first.How == cloudup.InPlace && slices.ContainsFunc(steps, Step.drains):
		size = max(unavailable, 1)
	}
	// Those that an interrupted roll detached come first, and all have their replacement.
	detached := len(slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return !s.Machine.Detached }))
	return steps[:min(max(size, detached), len(steps))], max(surge, detached)
}

// taint marks every Node that will be drained, so that evicted pods move once.
func (r *Roll) taint(ctx context.Context, steps []Step) error {
	for _, s := range steps {
		if state, registered := r.view.Nodes[s.Machine.Name]; registered && !state.Marked && s.drains() {
			if err := r.World.Mark(ctx, s.Machine.Name, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Roll) moveLaunch(ctx context.Context, g *model.Group, revision string) error {
	if g.Revision == nil || r.view.Assignments.Launch[g.Name] == revision {
		return nil
	}
	return r.assign(ctx, func(a *node.Assignments) { a.Launch[g.Name] = revision })
}

func (r *Roll) replaceWorkers(ctx context.Context, g *model.Group, batch []Step, surge int) (err error) {
	// Once a machine is detached or gone, a listing no longer says how large the group should be.
	size := len(r.view.attached(g.Name))
	if recorded := r.view.Assignments.Replacing; recorded != nil && recorded.Group == g.Name {
		size = recorded.Size
	}
	size = min(max(size, g.MinSize), g.MaxSize)
	previous, before := r.view.Assignments.LaunchRevision(g.Name, r.view.Target), r.view.Machines
	err = r.assign(ctx, func(a *node.Assignments) {
		a.Replacing = &node.Replacing{Group: g.Name, Size: size}
		if g.Revision != nil {
			a.Launch[g.Name] = g.RevisionHash
		}
	})
	if err != nil {
		return err
	}
	forget := func(a *node.Assignments) { a.Replacing = nil }
	surged, rest := machinesOf(batch[:min(surge, len(batch))]), machinesOf(batch[min(surge, len(batch)):])
	if len(rest) > 0 {
		// What an interrupted batch took away must be back before more goes.
		if err := r.awaitGroup(ctx, g, size, before); err != nil {
			return errors.Join(err, r.assign(ctx, forget))
		}
	}
	for _, m := range surged {
		if _, exists := r.view.machine(m.ID); exists && !m.Detached {
			if err := r.World.Detach(ctx, m); err != nil {
				return fmt.Errorf("starting a replacement for %s: %w", m.Name, err)
			}
		}
	}
	if err := r.retire(ctx, g, rest, false); err != nil {
		return err
	}
	if err := r.awaitGroup(ctx, g, size, before); err != nil {
		if errors.Is(err, errTimedOut) || errors.As(err, new(hopeless)) {
			undone := errors.Join(r.moveLaunch(ctx, g, previous), r.discardReplacements(ctx, g, surged), r.assign(ctx, forget))
			return errors.Join(fmt.Errorf("a new machine of group %s did not join: %w\n%s", g.Name, err, wayBack), undone)
		}
		return err
	}
	if err := r.retire(ctx, g, surged, false); err != nil {
		return err
	}
	return r.assign(ctx, forget)
}

// awaitGroup waits until a group has its size, and each of its machines that is current is healthy.
// A machine that is not among those from before must be current.
func (r *Roll) awaitGroup(ctx context.Context, g *model.Group, size int, before []cloudup.Machine) error {
	waitingFor := cloudup.Machine{Group: g.Name}
	err := r.await(ctx, patience(g), func() error {
		machines := r.view.attached(g.Name)
		if len(machines) < size {
			return fmt.Errorf("group %s has %d of %d machines", g.Name, len(machines), size)
		}
		for _, m := range machines {
			step, err := stepFor(ctx, r.Spec, r.view, g, m)
			isNew := !slices.ContainsFunc(before, func(old cloudup.Machine) bool { return old.ID == m.ID })
			switch {
			case err != nil:
				return hopeless{err}
			case isNew && len(launchDifferences(g, m)) > 0:
				return hopeless{stillStale(step)}
			case len(step.Reasons) > 0 && !isNew:
			case r.unhealthy(m) != nil:
				waitingFor = m
				return r.unhealthy(m)
			}
		}
		return nil
	})
	if err != nil {
		return r.withConsole(ctx, err, waitingFor)
	}
	return nil
}

// discardReplacements gives each old machine its place back, and removes the newest one that is not healthy.
func (r *Roll) discardReplacements(ctx context.Context, g *model.Group, old []cloudup.Machine) error {
	failed := slices.DeleteFunc(r.view.attached(g.Name), func(m cloudup.Machine) bool { return r.unhealthy(m) == nil })
	slices.SortFunc(failed, func(a, b cloudup.Machine) int { return olderFirst(b, a) })
	for i, m := range old[:min(len(old), len(failed))] {
		current, exists := r.view.machine(m.ID)
		if !exists {
			continue
		}
		// It may have pods: it can be an older worker, or a replacement that was Ready for a while.
		if err := r.drain(ctx, g, failed[i]); err != nil {
			return r.giveUp(ctx, err, failed[i])
		}
		if err := r.World.Reattach(ctx, current); err != nil {
			return err
		}
		if err := r.terminate(ctx, failed[i], true); err != nil {
			return err
		}
	}
	return nil
}

// retire drains and terminates machines in turn.
func (r *Roll) retire(ctx context.Context, g *model.Group, machines []cloudup.Machine, shrink bool) error {
	for _, m := range machines {
		current, exists := r.view.machine(m.ID)
		if !exists {
			continue
		}
		if m.Role != apis.RoleBastion {
			if err := r.drain(ctx, g, current); err != nil {
				return err
			}
		}
		if err := r.terminate(ctx, current, shrink); err != nil {
			return err
		}
	}
	return nil
}

// retireWorkers removes the machines above a group's largest size, and drains those that the plan is about to delete.
func (r *Roll) retireWorkers(ctx context.Context) error {
	if r.partial() {
		return nil
	}
	orphans := slices.DeleteFunc(slices.Clone(r.view.Machines), func(m cloudup.Machine) bool { return m.Role != apis.RoleNode || r.group(m.Group) != nil && !m.Leaving })
	if len(orphans) > 0 {
		// Their pods may be meant for a group that this same apply has added.
		for _, g := range r.Groups {
			if g.Role == apis.RoleNode {
				if err := r.awaitGroup(ctx, g, g.MinSize, r.view.Machines); err != nil {
					return err
				}
			}
		}
	}
	for _, m := range orphans {
		if _, registered := r.view.Nodes[m.Name]; registered {
			if err := r.World.Mark(ctx, m.Name, true); err != nil {
				return err
			}
		}
	}
	for _, m := range orphans {
		g, why := r.group(m.Group), "which"
		if g == nil {
			g, why = r.Groups[0], "whose group "+m.Group
		}
		r.Progress.Step(fmt.Sprintf("Draining %s, %s has left the spec", m.Name, why))
		if err := r.drain(ctx, g, m); err != nil {
			return r.giveUp(ctx, err, orphans...)
		}
	}
	for _, g := range r.Groups {
		machines := r.view.attached(g.Name)
		if g.Role == apis.RoleControlPlane || r.Permanent || len(machines) <= g.MaxSize {
			continue
		}
		r.Progress.Step(fmt.Sprintf("Shrinking group %s from %d to %d", g.Name, len(machines), g.MaxSize))
		slices.SortFunc(machines, olderFirst)
		// The healthy and the old stay.
		healthy := slices.DeleteFunc(slices.Clone(machines), func(m cloudup.Machine) bool { return r.unhealthy(m) != nil })
		sick := slices.DeleteFunc(machines, func(m cloudup.Machine) bool { return r.unhealthy(m) == nil })
		surplus := append(healthy, sick...)[g.MaxSize:]
		if err := r.retire(ctx, g, surplus, true); err != nil {
			return r.giveUp(ctx, err, surplus...)
		}
	}
	return nil
}
