package operation

import (
	"cmp"
	"context"
	"path/filepath"

	"clusterctl/internal/airgap"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
)

// AssetOptions adjust the list of a cluster's assets.
type AssetOptions struct {
	// From's Bundle is always the spec's.
	From airgap.Source
	// Filling is a bundle that is about to be written. If it is the spec's own, it need not be complete.
	Filling string
	// Images are listed besides the cluster's own.
	Images []string
	// Upgrade lists what the cluster needs once its pins have moved.
	Upgrade bool
}

// Assets lists all that a spec's machines download. It asks nothing of the spec's own mirrors, which may still be empty.
func (s *Session) Assets(ctx context.Context, desired Desired, options AssetOptions) (*airgap.Inventory, error) {
	cluster := cmp.Or(desired.Cluster, s.current.Cluster)
	if cluster == nil {
		return nil, s.notFound()
	}
	if options.Upgrade {
		pins := s.current.Pins.Clone()
		clear(pins.Versions)
		clear(pins.Checksums)
		desired.Pins = &pins
	}
	s.configOnly = true
	source := options.From
	buildFrom := func(bundle string) (*Planned, error) {
		source.Bundle, desired.Cluster = bundle, cluster.Clone()
		desired.Cluster.Spec.Assets = source.Assets()
		return s.build(ctx, desired, cloudup.UnassignedID)
	}
	p, err := buildFrom(cluster.Spec.Assets.Bundle)
	if err != nil && isBundleOf(cluster, options.Filling) {
		p, err = buildFrom("")
	}
	if err != nil {
		return nil, err
	}
	// The model may have the bundle where machines find it.
	in := p.model.Input
	in.Cluster = p.Cluster
	return airgap.Take(ctx, in, cluster.Spec.Assets, source, options.Images)
}

func isBundleOf(cluster *apis.Cluster, dir string) bool {
	whole, err := filepath.Abs(dir)
	return err == nil && dir != "" && whole == filepath.Clean(cluster.Spec.Assets.Bundle)
}
