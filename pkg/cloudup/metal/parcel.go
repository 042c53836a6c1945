package metal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"clusterctl/internal/bundle/layout"
	"clusterctl/internal/download"
	"clusterctl/internal/node"
	"clusterctl/internal/state"
)

// parcel is all that a control-plane host should hold at one moment.
type parcel struct {
	// items are in the order to write them: nothing arrives before what it names.
	items []item
	// permit is set until a member is known to have data.
	permit      *node.Permit
	assignments node.Assignments
}

// item is one file on a host.
type item struct {
	path string
	// content is set for an object that changes. Any other is written once, from open.
	content []byte
	open    func(context.Context) (io.ReadSeekCloser, error)
	// only, if set, is the one host that gets it.
	only string
}

// changing lists the objects that are written again and again. The assignments come last, since their serial says that the rest is new.
var changing = []string{state.PrivateKeysKey, state.PublicKeysKey, rosterKey, state.TargetKey, state.AssignmentsKey}

func (c *cloud) onHost(key string) string { return c.folderPath() + "/" + key }

func (c *cloud) pack(ctx context.Context) (*parcel, error) {
	p := &parcel{}
	target, err := c.target(ctx)
	if err != nil {
		return nil, err
	}
	if p.assignments, err = state.ReadOrZero[node.Assignments](ctx, c.State, state.AssignmentsKey); err != nil {
		return nil, err
	}
	if p.permit, err = state.ReadOrZero[*node.Permit](ctx, c.State, state.PermitKey); err != nil {
		return nil, err
	}
	if p.permit != nil && len(target.Members) > 0 && !slices.Contains(target.Members, p.permit.Member) {
		p.permit.Member = target.Members[0]
	}
	if p.items, err = c.downloadsOf(ctx, revisionsNamed(target, p.assignments)); err != nil {
		return nil, err
	}
	// Revisions are small, and any of them may be one that a machine goes back to.
	for _, prefix := range []string{state.RevisionsPrefix, state.SecretsPrefix} {
		objects, err := c.State.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, o := range objects {
			p.items = append(p.items, c.storedItem(o.Key))
		}
	}
	for _, request := range p.assignments.Requests {
		if request.Restore != nil {
			snapshot := c.storedItem(request.Restore.Key)
			snapshot.only = request.By
			p.items = append(p.items, snapshot)
		}
	}
	for _, key := range changing {
		if content, _, err := c.State.Get(ctx, key); err == nil {
			p.items = append(p.items, item{path: c.onHost(key), content: content})
		} else if !errors.Is(err, state.ErrNotFound) {
			return nil, err
		}
	}
	return p, nil
}

func revisionsNamed(target node.Target, a node.Assignments) []string {
	hashes := slices.Concat(slices.Collect(maps.Values(target.Groups)), slices.Collect(maps.Values(a.Launch)))
	for _, turn := range a.Machines {
		hashes = append(hashes, turn.Revision)
	}
	return slices.Compact(slices.Sorted(slices.Values(hashes)))
}

// downloadsOf returns the agents and the bundle's files that revisions need. They lie under their hashes, where the join service serves them.
func (c *cloud) downloadsOf(ctx context.Context, revisions []string) ([]item, error) {
	items := map[string]item{}
	add := func(i item) { items[i.path] = i }
	bundle := c.Cluster.Spec.Assets.Bundle
	for _, hash := range revisions {
		r, err := c.revision(ctx, hash)
		if err != nil {
			return nil, err
		}
		if r == nil {
			continue
		}
		add(c.storedItem(state.AgentsPrefix + r.Agent))
		for _, f := range r.Downloads {
			if slices.Contains(f.URLs, node.StoredURL) {
				add(c.storedItem(state.AgentsPrefix + f.SHA256))
			} else if inBundle, carried := node.Carried(f); carried {
				name, _ := url.PathUnescape(inBundle)
				add(bundleItem(c.onHost(state.AgentsPrefix+f.SHA256), filepath.Join(bundle, name), f.SHA256))
			}
		}
	}
	// A colleague may work without the bundle, once the hosts have what they need.
	if index, err := layout.Read(bundle); bundle != "" && err == nil {
		for name, sum := range index.Checksums {
			if strings.HasPrefix(name, layout.AllCharts) {
				chart := bundleItem(path.Join(node.CarriedBundle, layout.Files, name), filepath.Join(bundle, layout.Files, name), sum)
				if path.Base(name) == layout.ChartIndex {
					if chart.content, err = os.ReadFile(filepath.Join(bundle, layout.Files, name)); err != nil {
						return nil, err
					}
				}
				add(chart)
			}
		}
	}
	return slices.SortedFunc(maps.Values(items), func(a, b item) int { return strings.Compare(a.path, b.path) }), nil
}

// revision returns nil for one that an apply has yet to store.
func (c *cloud) revision(ctx context.Context, hash string) (*node.Revision, error) {
	if cached, ok := c.courier.revisions.Load(hash); ok {
		return cached.(*node.Revision), nil
	}
	r, err := state.ReadOrZero[*node.Revision](ctx, c.State, node.RevisionKey(hash))
	if r != nil {
		c.courier.revisions.Store(hash, r)
	}
	return r, err
}

func (c *cloud) storedItem(key string) item {
	return item{path: c.onHost(key), open: func(ctx context.Context) (io.ReadSeekCloser, error) {
		body, err := c.State.Open(ctx, key)
		if err != nil {
			return nil, err
		}
		return state.Seekable(body)
	}}
}

// errNotBundled is no failure: an old revision's file, or one of the user's own, need not be in the bundle. A machine that lacks it says so.
var errNotBundled = errors.New("not in the bundle")

func bundleItem(onHost, file, sum string) item {
	return item{path: onHost, open: func(context.Context) (io.ReadSeekCloser, error) {
		if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
			return nil, errNotBundled
		}
		// A bad copy under a good name would never be replaced.
		if err := download.Verify(file, sum); err != nil {
			return nil, fmt.Errorf("the bundle's %s: %w", file, err)
		}
		return os.Open(file)
	}}
}

func (i item) send(ctx context.Context, to hostFolder) error {
	if i.content != nil {
		return to.write(ctx, i.path, bytes.NewReader(i.content))
	}
	body, err := i.open(ctx)
	if errors.Is(err, errNotBundled) {
		return nil
	}
	if err != nil {
		return err
	}
	defer body.Close()
	return to.write(ctx, i.path, body)
}
