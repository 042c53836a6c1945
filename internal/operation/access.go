package operation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"clusterctl/internal/kube"
	"clusterctl/internal/state"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/pki"
)

// Access returns how to reach the cluster's API. With a lifetime it includes an
// admin certificate that names the person, for which it reads the private keys.
func (s *Session) Access(ctx context.Context, person string, lifetime time.Duration) (kube.Access, error) {
	access := kube.Access{Cluster: s.State.Name}
	if !s.Exists() {
		return access, s.notFound()
	}
	key := state.PublicKeysKey
	if lifetime > 0 {
		key = state.PrivateKeysKey
	}
	keys, err := s.readKeys(ctx, key)
	if err != nil {
		return access, err
	}
	target, err := s.target(ctx)
	if err != nil {
		return access, err
	}
	ca, made := keys.Keysets[pki.ClusterCA]
	if !made || target.APIAddress == "" {
		return access, fmt.Errorf("cluster %s has not been built yet; build it with: clusterctl update cluster %s --yes", s.State.Name, s.State.Name)
	}
	access.Server, access.CA = "https://"+strings.TrimSuffix(target.APIAddress, "."), ca.Bundle()
	if lifetime > 0 {
		now := time.Now()
		access.Expires = now.Add(lifetime)
		request := pki.Request{CommonName: person, Groups: []string{"system:masters"}, Client: true, Lifetime: lifetime}
		access.Certificate, access.Key, err = ca.IssueWithKey(request, now)
	}
	return access, err
}

// kubernetes returns a client for this run alone.
func (s *Session) kubernetes(ctx context.Context) (*kube.Client, error) {
	access, err := s.Access(ctx, state.Author(), 48*time.Hour)
	if err != nil {
		return nil, err
	}
	cloud, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	if courier, ok := cloud.(cloudup.Courier); ok {
		access.Dial = courier.DialAPI
	}
	return kube.Connect(access, s.Progress.Status)
}
