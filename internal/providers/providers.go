// Package providers is the one table of providers by name.
package providers

import (
	"fmt"

	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/cloudup/aws"
	"clusterctl/pkg/cloudup/digitalocean"
	"clusterctl/pkg/cloudup/gce"
	"clusterctl/pkg/cloudup/local"
	"clusterctl/pkg/cloudup/metal"
)

var table = map[apis.CloudProvider]func() cloudup.Provider{
	apis.AWS:          aws.New,
	apis.GCE:          gce.New,
	apis.DigitalOcean: digitalocean.New,
	apis.Metal:        metal.New,
	apis.Local:        local.New,
}

// For returns the named provider.
func For(name apis.CloudProvider) (cloudup.Provider, error) {
	construct, ok := table[name]
	if !ok {
		return nil, fmt.Errorf("spec.cloudProvider: this build of clusterctl has no provider %q", name)
	}
	return construct(), nil
}
