package operation

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"clusterctl/internal/node"
	"clusterctl/internal/state"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/pki"
)

// stored is the store's public part, read once for a plan.
type stored struct {
	folder *state.Cluster
	// objects holds the keys that exist, so that a revision is compared by its hash and not read.
	objects     map[string]bool
	keys        pki.Keyring
	target      node.Target
	assignments node.Assignments
	reports     map[string]node.Report

	mu        sync.Mutex
	revisions map[string]*node.Revision
}

func (s *Session) readStored(ctx context.Context) (*stored, error) {
	st := &stored{folder: s.State, objects: map[string]bool{}, revisions: map[string]*node.Revision{}}
	if !s.Exists() {
		return st, nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		objects, err := s.State.List(ctx, state.PublicPrefix)
		for _, o := range objects {
			st.objects[o.Key] = true
		}
		return err
	})
	group.Go(func() (err error) { st.keys, err = s.readKeys(ctx, state.PublicKeysKey); return })
	group.Go(func() (err error) { st.target, err = s.target(ctx); return })
	group.Go(func() (err error) { st.assignments, err = s.assignments(ctx); return })
	if !s.configOnly {
		group.Go(func() (err error) { st.reports, err = s.reports(ctx); return })
	}
	return st, group.Wait()
}

// revision returns a stored revision, or nil if the store lacks it.
func (st *stored) revision(ctx context.Context, hash string) (*node.Revision, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if r, read := st.revisions[hash]; read || hash == "" {
		return r, nil
	}
	r, err := state.ReadOrZero[*node.Revision](ctx, st.folder, node.RevisionKey(hash))
	if err == nil {
		st.revisions[hash] = r
	}
	return r, err
}

func (s *Session) target(ctx context.Context) (node.Target, error) {
	return state.ReadOrZero[node.Target](ctx, s.State, state.TargetKey)
}

func (s *Session) assignments(ctx context.Context) (node.Assignments, error) {
	return state.ReadOrZero[node.Assignments](ctx, s.State, state.AssignmentsKey)
}

// assign changes the assignments and returns their new serial. The caller holds the lock.
func (s *Session) assign(ctx context.Context, change func(*node.Assignments)) (int, error) {
	a, version, err := state.Read[node.Assignments](ctx, s.State, state.AssignmentsKey)
	if errors.Is(err, state.ErrNotFound) {
		version, err = state.IfAbsent, nil
	}
	if err != nil {
		return 0, err
	}
	if a.Launch == nil {
		a.Launch = map[string]string{}
	}
	if a.Machines == nil {
		a.Machines = map[string]node.Turn{}
	}
	a.Serial++
	change(&a)
	if _, err := s.State.Write(ctx, state.AssignmentsKey, a, version); err != nil {
		return 0, fmt.Errorf("writing the machines' assignments: %w", err)
	}
	return a.Serial, s.deliver(ctx)
}

func (s *Session) deliver(ctx context.Context) error {
	if courier, ok := s.cloud.(cloudup.Courier); ok {
		return courier.Deliver(ctx)
	}
	return nil
}

// collect brings the newest backups to the store, if machines keep them.
func (s *Session) collect(ctx context.Context) error {
	if courier, ok := s.cloud.(cloudup.Courier); ok {
		return courier.Collect(ctx)
	}
	return nil
}

// reports returns the newest report of each machine, by id.
func (s *Session) reports(ctx context.Context) (map[string]node.Report, error) {
	if courier, ok := s.cloud.(cloudup.Courier); ok {
		return courier.Reports(ctx)
	}
	return node.ReadReports(ctx, s.State)
}

// Machines lists the cluster's machines.
func (s *Session) Machines(ctx context.Context) (machines []cloudup.Machine, err error) {
	cloud, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	err = s.Retry.Do(ctx, func() error {
		machines, err = cloud.Machines(ctx)
		return err
	})
	return machines, err
}
