package operation

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"clusterctl/internal/state"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
)

// StoreSpec stores a validated spec, wholly or not at all, and changes nothing else.
func (s *Session) StoreSpec(ctx context.Context, desired Desired) error {
	read := s.record.Spec
	if _, err := s.draft(ctx, desired, cloudup.UnassignedID); err != nil {
		return err
	}
	return s.Locked(ctx, func(ctx context.Context) error {
		if s.record.Spec != read && !desired.FromFile {
			return fmt.Errorf("someone stored another spec of %s meanwhile; look at it with get cluster, and try again", s.State.Name)
		}
		d, err := s.draft(ctx, desired, newClusterID())
		if err != nil {
			return err
		}
		return s.commit(ctx, d, nil)
	})
}

func (s *Session) prepareStore(ctx context.Context, cluster *apis.Cluster) error {
	if s.Exists() {
		return nil
	}
	if store, ok := s.State.Store.(state.InProject); ok {
		store.UseProject(cluster.Spec.Project)
	}
	return s.State.Store.Prepare(ctx, cluster.Spec.Region)
}

// commit makes a draft the current spec. The record is written last, and is what makes it count.
func (s *Session) commit(ctx context.Context, d *draft, also func(*state.Record)) error {
	if d.BeforeStoring != nil {
		if err := d.BeforeStoring(); err != nil {
			return err
		}
	}
	if s.record.Deleted {
		if err := s.archive(ctx); err != nil {
			return err
		}
	}
	if err := s.storeSecrets(ctx, d); err != nil {
		return err
	}
	entry := s.current
	if !s.Exists() || !sameJSON(d.Cluster, entry.Cluster) || movesPins(entry.Pins, d.pins) {
		entry = state.Entry{Number: entry.Number + 1, Author: state.Author(), Time: time.Now().UTC().Truncate(time.Second), Command: s.Command, Cluster: d.Cluster}
	}
	// An entry that was stored with no cloud at hand gains its pins at its first apply.
	if entry.Pins = d.pins; !sameJSON(entry, s.current) {
		if _, err := s.State.Write(ctx, state.EntryKey(entry.Number), entry, state.Always); err != nil {
			return err
		}
	}
	err := s.changeRecord(ctx, func(r *state.Record) {
		if r.ID != d.id {
			*r = state.Record{ID: d.id}
		}
		r.Spec = entry.Number
		if d.FromFile {
			r.FromFile = entry.Number
		}
		if also != nil {
			also(r)
		}
	})
	if err == nil {
		s.current = entry
	}
	return err
}

func movesPins(before, after apis.Pins) bool {
	for _, pair := range [][2]map[string]string{
		{before.Agents, after.Agents}, {before.Images, after.Images}, {before.Versions, after.Versions},
		{before.Checksums, after.Checksums}, {before.Secrets, after.Secrets},
	} {
		for key, pinned := range pair[0] {
			if pair[1][key] != pinned {
				return true
			}
		}
	}
	return false
}

// archive moves a deleted cluster's specs and keys aside, for its backups, so that the name can be used again.
func (s *Session) archive(ctx context.Context) error {
	objects, err := s.State.List(ctx, "")
	if err != nil {
		return err
	}
	for _, o := range objects {
		if o.Key == state.LockKey || strings.HasPrefix(o.Key, state.BackupsPrefix) || strings.HasPrefix(o.Key, state.ArchivePrefix) {
			continue
		}
		data, _, err := s.State.Get(ctx, o.Key)
		if err == nil {
			_, err = s.State.Put(ctx, state.ArchivePrefix+s.record.ID+"/"+o.Key, bytes.NewReader(data), state.Always)
		}
		if err == nil && o.Key != state.RecordKey {
			err = s.State.Delete(ctx, o.Key)
		}
		if err != nil {
			return fmt.Errorf("setting aside what the deleted cluster of this name left: %w", err)
		}
	}
	return nil
}
