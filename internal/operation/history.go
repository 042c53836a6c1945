package operation

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"golang.org/x/sync/errgroup"

	"clusterctl/internal/state"
	"clusterctl/pkg/assets"
)

// History returns every stored spec, oldest first.
func (s *Session) History(ctx context.Context) ([]state.Entry, error) {
	if !s.Exists() {
		return nil, s.notFound()
	}
	entries := make([]state.Entry, s.record.Spec)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range entries {
		group.Go(func() (err error) {
			entries[i], err = s.entry(ctx, i+1)
			return err
		})
	}
	return entries, group.Wait()
}

// Earlier returns the spec and pins of an entry of the history: by default, the one before the current.
func (s *Session) Earlier(ctx context.Context, number int) (Desired, error) {
	if !s.Exists() {
		return Desired{}, s.notFound()
	}
	if number == 0 && s.record.Settled != s.record.Spec {
		// The current spec never came to rest, so the one to return to is the last that did.
		number = s.record.Settled
	}
	if number = cmp.Or(number, s.record.Spec-1); number < 1 || number > s.record.Spec {
		return Desired{}, errors.New("the history has no such earlier spec; list it with: clusterctl get history")
	}
	entry, err := s.entry(ctx, number)
	if err != nil {
		return Desired{}, err
	}
	// An etcd upgrade is never undone, and checksums are facts that hold for any spec.
	pins := entry.Pins.Clone()
	if etcd := s.current.Pins.Versions[assets.Etcd]; etcd != "" {
		pins.Versions[assets.Etcd] = etcd
	}
	maps.Copy(pins.Checksums, s.current.Pins.Checksums)
	return Desired{Cluster: entry.Cluster, Pins: &pins, rollingBack: true}, nil
}
