package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
)

// Options narrow or alter a roll.
type Options struct {
	// InstanceGroups names spec groups, and Instances ids or Node names. If either is set, only those are rolled.
	InstanceGroups, Instances []string
	// Force replaces machines that are current, and Reboot drains and reboots them.
	Force, Reboot bool
	// CloudOnly leaves the Kubernetes API alone: nothing is drained.
	CloudOnly bool
	// DrainTimeout, if set, is used in place of the groups'.
	DrainTimeout time.Duration
}

// Selects reports whether the options cover a machine of a group.
func (o Options) Selects(g *model.Group, m cloudup.Machine) bool {
	return (len(o.InstanceGroups) == 0 || slices.Contains(o.InstanceGroups, g.Spec.Name) || slices.Contains(o.InstanceGroups, g.Name)) &&
		(len(o.Instances) == 0 || slices.Contains(o.Instances, m.ID) || slices.Contains(o.Instances, m.Name))
}

func (o Options) partial() bool { return len(o.InstanceGroups)+len(o.Instances) > 0 }

// Order records in a what Force and Reboot ask for. A list that is already there is a roll to resume.
func (o Options) Order(spec Spec, machines []cloudup.Machine, a *node.Assignments) {
	list := &a.Condemned
	if o.Reboot {
		list = &a.Rebooting
	} else if !o.Force {
		return
	}
	var selected []string
	for _, m := range machines {
		if g := spec.group(m.Group); g != nil && o.Selects(g, m) && (!o.Reboot || g.Revision != nil) {
			selected = append(selected, m.ID)
		}
	}
	if len(o.Instances) > 0 || !slices.ContainsFunc(selected, func(id string) bool { return slices.Contains(*list, id) }) {
		*list = append(slices.Clone(*list), selected...)
	}
}

// Roll is one run.
type Roll struct {
	Spec
	Options
	World    World
	Progress Progress

	view View
	// silent is set if no machine has ever reported to a roll that may not ask Kubernetes, which then has no health to wait for.
	silent bool
	// removed names the dead members that this run has taken out of etcd.
	removed []string
}

// Run rolls the control plane, then bastions and workers, and drains what is about to go.
func (r *Roll) Run(ctx context.Context) error {
	for _, phase := range []func(context.Context) error{
		r.begin, r.removeDeadMembers, r.upgradeEtcd, r.rollControlPlane, r.removeMembers, r.rollOtherGroups, r.retireWorkers, r.finish,
	} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Roll) observe(ctx context.Context) (err error) {
	r.view, err = r.World.Observe(ctx)
	return err
}

func (r *Roll) assign(ctx context.Context, change func(*node.Assignments)) error {
	_, err := r.World.Assign(ctx, func(a *node.Assignments) {
		change(a)
		r.view.Assignments = *a
	})
	return err
}

// pending returns the selected steps that keep allows: those of detached machines first, then of unhealthy ones.
// etcd's leader comes last, so that leadership moves once.
func (r *Roll) pending(ctx context.Context, keep func(Step) bool) ([]Step, error) {
	steps, err := Pending(ctx, r.Spec, r.view)
	steps = slices.DeleteFunc(steps, func(s Step) bool { return !r.Selects(s.Group, s.Machine) || !keep(s) })
	rank := func(s Step) int {
		switch {
		case s.Machine.Detached || s.Machine.ID == r.view.Assignments.Withdrawn:
			return 0
		case s.Group.Role == apis.RoleControlPlane && !r.etcdHealthy(s.Machine):
			return 1
		case r.unhealthy(s.Machine) != nil:
			return 2
		case s.Group.Role == apis.RoleControlPlane && !r.silent && r.view.Reports[s.Machine.ID].Etcd.Leader:
			return 4
		}
		return 3
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(rank(a), rank(b)) })
	return steps, err
}

func (r *Roll) begin(ctx context.Context) error {
	if err := r.awaitEarlierTurns(ctx); err != nil {
		return err
	}
	r.silent = r.CloudOnly && len(r.view.Reports) == 0
	if r.Force || r.Reboot {
		if err := r.assign(ctx, func(a *node.Assignments) { r.Order(r.Spec, r.view.Machines, a) }); err != nil {
			return err
		}
	}
	steps, err := r.pending(ctx, func(Step) bool { return true })
	if err != nil {
		return err
	}
	if err := r.tidy(ctx, steps); err != nil {
		return err
	}
	if r.view.Nodes != nil && slices.ContainsFunc(steps, Step.drains) {
		budgets, err := r.World.BlockingBudgets(ctx)
		if err != nil {
			return err
		}
		for _, budget := range budgets {
			r.Progress.Warnf("disruption budget %s allows no eviction now, so a drain may wait for it and time out", budget)
		}
	}
	return r.backUpBeforeUpgrade(ctx, steps)
}

// awaitEarlierTurns lets the turns that an interrupted roll gave come to their end, one way or the other.
func (r *Roll) awaitEarlierTurns(ctx context.Context) error {
	err := r.await(ctx, patience(r.Groups[0]), func() error {
		for _, m := range r.view.Machines {
			turn, report := r.view.Assignments.Machines[m.ID], r.view.Reports[m.ID]
			if r.fresh(m) && (report.OnTrial || report.Attempt < turn.Attempt) {
				return fmt.Errorf("%s is in a turn that an earlier run gave it", m.Name)
			}
		}
		return nil
	})
	if errors.Is(err, errTimedOut) {
		return nil
	}
	return err
}

// tidy undoes what an interrupted roll left on machines that need nothing more.
func (r *Roll) tidy(ctx context.Context, steps []Step) error {
	for _, m := range r.view.Machines {
		if r.group(m.Group) == nil || m.Leaving || slices.ContainsFunc(steps, func(s Step) bool { return s.Machine.ID == m.ID }) {
			continue
		}
		if err := r.restore(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// restore puts a machine back into the balancer and lets pods onto it.
func (r *Roll) restore(ctx context.Context, m cloudup.Machine) error {
	if r.view.Assignments.Withdrawn == m.ID {
		if err := r.World.SetServing(ctx, m, true); err != nil {
			return err
		}
		if err := r.assign(ctx, func(a *node.Assignments) { a.Withdrawn = "" }); err != nil {
			return err
		}
	}
	if r.view.Nodes[m.Name].Marked {
		return r.World.Mark(ctx, m.Name, false)
	}
	return nil
}

// giveUp leaves machines in service after a failure, even one that was an interrupt.
func (r *Roll) giveUp(ctx context.Context, failure error, machines ...cloudup.Machine) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	problems := []error{failure, r.observe(ctx)}
	for _, m := range machines {
		if _, exists := r.view.machine(m.ID); exists {
			problems = append(problems, r.restore(ctx, m))
		}
	}
	return errors.Join(problems...)
}

func (r *Roll) finish(ctx context.Context) error {
	if err := r.observe(ctx); err != nil {
		return err
	}
	if err := r.tidy(ctx, nil); err != nil {
		return err
	}
	if r.partial() {
		return r.assign(ctx, func(a *node.Assignments) { forgetGone(r.view, a) })
	}
	return Advance(ctx, r.Spec, r.view, r.World.Assign)
}

func (r *Roll) drain(ctx context.Context, g *model.Group, m cloudup.Machine) error {
	if _, registered := r.view.Nodes[m.Name]; !registered {
		if r.view.Nodes != nil || r.CloudOnly || r.unhealthy(m) != nil {
			return nil
		}
		return fmt.Errorf("cannot drain %s, since the Kubernetes API does not answer; see validate cluster, or pass --cloudonly to go on without draining", m.Name)
	}
	timeout := r.DrainTimeoutOf(g)
	// Without them, evicted pods would not come back, and Services would go on sending to them.
	if err := r.await(ctx, patience(g), func() error { return r.World.ControllersRun(ctx) }); err != nil {
		return err
	}
	if err := r.World.Mark(ctx, m.Name, true); err != nil {
		return err
	}
	r.Progress.Status("draining " + m.Name)
	return r.World.Drain(ctx, m.Name, timeout)
}

// terminate ends a machine and removes its Node. If the API is away just now, the next sweep of Nodes does.
func (r *Roll) terminate(ctx context.Context, m cloudup.Machine, shrink bool) error {
	if err := r.World.Terminate(ctx, m, shrink); err != nil {
		return fmt.Errorf("terminating %s: %w", m.Name, err)
	}
	err := r.await(ctx, 10*time.Minute, func() error {
		if _, exists := r.view.machine(m.ID); exists {
			return fmt.Errorf("%s is still there", m.Name)
		}
		return nil
	})
	if _, registered := r.view.Nodes[m.Name]; err != nil || !registered {
		return err
	}
	return r.World.DeleteNode(ctx, m.Name)
}
