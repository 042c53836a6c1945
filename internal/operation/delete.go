package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"clusterctl/internal/state"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/tasks"
)

// DeleteOptions say how far a delete goes.
type DeleteOptions struct {
	// Yes deletes. Without it the list is only shown.
	Yes bool
	// Data removes workload volumes, and backups with their specs and keys.
	Data bool
	// AbandonUnreachable goes on without the hosts that cannot be cleaned.
	AbandonUnreachable bool
	// Show is given the list before anything goes.
	Show func(*cloudup.Report) error
}

// Delete removes a cluster: the plan for an empty graph, and then the store.
func (s *Session) Delete(ctx context.Context, options DeleteOptions) error {
	if s.record.ID == "" {
		return s.deleteRemnants(ctx, options.Yes)
	}
	s.abandonUnreachable = options.AbandonUnreachable
	if !options.Yes {
		_, err := s.planDelete(ctx, options, true)
		return err
	}
	return s.Locked(ctx, func(ctx context.Context) error {
		if s.record.ID == "" {
			return s.notFound()
		}
		// Controllers can make things until their machines are gone, so only an empty listing ends this.
		for pass := 0; ; pass++ {
			plan, err := s.planDelete(ctx, options, pass == 0)
			switch {
			case err != nil:
				return err
			case len(plan.Changes) == 0:
				return s.deleteFromStore(ctx, options.Data)
			case pass == 10:
				return fmt.Errorf("%s keeps coming back; stop whatever makes it, and run the same command again", plan.Changes[0].Key)
			}
			if err := s.executor().Shrink(ctx, plan); err != nil {
				return err
			}
		}
	})
}

func (s *Session) planDelete(ctx context.Context, options DeleteOptions, show bool) (*tasks.Plan, error) {
	var own, leftovers []tasks.AnyKind
	// A delete that was cut off while it cleared the store has no spec left, and nothing in the cloud.
	entry, err := s.entry(ctx, s.record.Spec)
	if err == nil {
		cloud, err := s.connect(ctx, entry.Cluster, s.record.ID)
		if err != nil {
			return nil, err
		}
		own, leftovers = cloud.Kinds(), cloud.Leftovers()
	} else if !s.record.Deleted || !errors.Is(err, state.ErrNotFound) {
		return nil, err
	}
	graph := tasks.NewGraph(slices.Concat(own, leftovers)...)
	listing, err := graph.List(ctx, s.Retry)
	if err != nil {
		return nil, err
	}
	isOwn := func(key tasks.Key) bool {
		return slices.ContainsFunc(own, func(k tasks.AnyKind) bool { return k.Info().Name == key.Kind })
	}
	plan, err := graph.Plan(listing, func(key tasks.Key) bool { return options.Data || isOwn(key) })
	if err != nil {
		return nil, err
	}
	if options.Yes && s.record.Terraform && slices.ContainsFunc(plan.Changes, func(c tasks.Change) bool { return isOwn(c.Key) }) {
		return nil, s.managedByTerraform()
	}
	if !show {
		return plan, nil
	}
	report := newReport(s.State.Name, plan)
	for _, key := range plan.Kept {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s is kept; --delete-data removes it", key))
	}
	if !options.Data {
		backups, err := s.State.List(ctx, state.BackupsPrefix)
		if err != nil {
			return nil, err
		}
		if len(backups) > 0 {
			report.Warnings = append(report.Warnings, fmt.Sprintf("the etcd backups in %s/%s are kept, with the specs and keys that a restore needs; --delete-data removes them", s.State.Store.URL(), s.State.Path(state.BackupsPrefix)))
		}
	}
	return plan, options.Show(report)
}

func (s *Session) managedByTerraform() error {
	return fmt.Errorf("cluster %s is managed by Terraform, so clusterctl does not change its resources; export it again with update cluster --target terraform and apply that, or take it back with --from-terraform (see docs/terraform.md)", s.State.Name)
}

func (s *Session) deleteFromStore(ctx context.Context, withData bool) error {
	s.Progress.Step("Clearing the state store")
	if err := s.changeRecord(ctx, func(r *state.Record) { r.Deleted = true }); err != nil {
		return err
	}
	objects, err := s.State.List(ctx, "")
	if err != nil {
		return err
	}
	keep := []string{state.LockKey, state.RecordKey}
	hasBackups := slices.ContainsFunc(objects, func(o state.Object) bool { return strings.HasPrefix(o.Key, state.BackupsPrefix) })
	if hasBackups && !withData {
		keep = append(keep, state.BackupsPrefix, state.ArchivePrefix, state.HistoryPrefix, state.PrivatePrefix, state.PublicKeysKey)
	}
	group, removing := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, o := range objects {
		if !slices.ContainsFunc(keep, func(prefix string) bool { return strings.HasPrefix(o.Key, prefix) }) {
			group.Go(func() error { return s.State.Delete(removing, o.Key) })
		}
	}
	if err := group.Wait(); err != nil || hasBackups && !withData {
		return err
	}
	return s.State.Delete(ctx, state.RecordKey)
}
