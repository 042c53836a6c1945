package digitalocean

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"clusterctl/internal/files"
	"clusterctl/internal/node"
	"clusterctl/internal/state"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/tasks"
)

const (
	// tokenDir is mounted in the pods of the cloud controller and the disk driver, so that the token is in no Secret.
	tokenDir = "/etc/clusterctl/digitalocean"
	// tokenAge is how soon a new token in the store is taken up.
	tokenAge = 5 * time.Minute
)

// host is the agent's side. Only the control plane's has a token.
type host struct {
	account
	boot node.Boot
	// root is the folder that the machine's paths are under.
	root         string
	callbackPort uint16
	// direct reaches the metadata service and other droplets, with no proxy.
	direct *http.Client
	prover prover
	recall recall

	mu        sync.Mutex
	tokenRead time.Time
}

func (provider) Host(_ context.Context, boot node.Boot) (node.Host, error) {
	return newHost(boot, "/", node.PortJoinCallback)
}

func newHost(boot node.Boot, root string, callbackPort uint16) (_ *host, err error) {
	h := &host{boot: boot, root: root, callbackPort: callbackPort, direct: &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	h.owner = owner{boot.Cluster, boot.ClusterID}
	h.recall.droplets, h.recall.memberOf = map[apis.Role]listing{}, map[string]string{}
	// The agents share the token's 5,000 requests an hour with the cloud controller and the disk driver.
	h.api, err = connect(h.token, rate.NewLimiter(rate.Every(3*time.Second), 60))
	return h, err
}

// token keeps a copy on disk, which also serves while the store is away.
func (h *host) token(ctx context.Context) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	path := filepath.Join(h.root, tokenDir, "token")
	kept, _ := os.ReadFile(path)
	if len(kept) > 0 && time.Since(h.tokenRead) < tokenAge {
		return string(kept), nil
	}
	if h.boot.Role != apis.RoleControlPlane {
		return "", errors.New("only the control plane may use DigitalOcean's API")
	}
	h.tokenRead = time.Now()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var stored []byte
	store, err := state.Open(ctx, h.boot.Store)
	if err == nil {
		stored, _, err = state.ForCluster(store, h.name).Get(ctx, tokenKey)
	}
	if len(kept) > 0 && (err != nil || slices.Equal(kept, stored)) {
		return string(kept), nil
	}
	if err != nil {
		return "", fmt.Errorf("reading the API token: %w", err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return string(stored), files.Replace(path, strings.NewReader(string(stored)), 0o600)
}

func (h *host) get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := h.direct.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", request.URL.Host, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, 1<<20))
}

func (h *host) Self(ctx context.Context) (node.Identity, error) {
	data, err := h.get(ctx, cmp.Or(os.Getenv("DIGITALOCEAN_METADATA_URL"), "http://169.254.169.254")+"/metadata/v1.json")
	if err != nil {
		return node.Identity{}, err
	}
	var self struct {
		ID         int `json:"droplet_id"`
		Hostname   string
		Interfaces map[string][]struct {
			IPv4 struct {
				Address string `json:"ip_address"`
			}
		}
	}
	if err := json.Unmarshal(data, &self); err != nil {
		return node.Identity{}, fmt.Errorf("reading the droplet's metadata: %w", err)
	}
	if len(self.Interfaces["private"]) == 0 {
		return node.Identity{}, errors.New("this droplet has no address in a VPC")
	}
	return identity(self.ID, self.Hostname, h.boot.Group, self.Interfaces["private"][0].IPv4.Address)
}

func identity(id int, name, group, private string) (node.Identity, error) {
	address, err := netip.ParseAddr(private)
	if err != nil {
		return node.Identity{}, fmt.Errorf("droplet %d has no private address yet", id)
	}
	return node.Identity{ID: strconv.Itoa(id), Name: name, Group: group, Address: address, ProviderID: "digitalocean://" + strconv.Itoa(id)}, nil
}

func (h *host) Seeds(context.Context) ([]string, error) {
	return without([]string{h.boot.Settings[joinSetting]}, []string{""}), nil
}

func (h *host) Members(ctx context.Context) (map[string]netip.Addr, error) {
	droplets, err := h.recentDroplets(ctx, apis.RoleControlPlane)
	members := map[string]netip.Addr{}
	for _, d := range droplets {
		holds, err := h.holdsEtcdVolume(ctx, d)
		if err != nil {
			return nil, err
		}
		private, _ := d.PrivateIPv4()
		if address, err := netip.ParseAddr(private); err == nil && holds {
			members[d.group] = address
		}
	}
	return members, err
}

// ClaimVolume never takes a volume from another droplet: DigitalOcean frees it when that one is destroyed.
func (h *host) ClaimVolume(ctx context.Context) (string, error) {
	self, err := h.Self(ctx)
	if err != nil {
		return "", err
	}
	volumes, err := h.etcdVolumes(ctx)
	v, exists := volumes[h.boot.Group]
	switch {
	case err != nil:
		return "", err
	case !exists:
		return "", fmt.Errorf("etcd member %s has no volume; run update cluster", h.boot.Group)
	case len(v.DropletIDs) == 0:
		action, _, err := h.api.StorageActions.Attach(ctx, v.ID, number(self.ID))
		if err := h.awaitAction(ctx, v.ID, action, err); err != nil {
			return "", err
		}
	case v.DropletIDs[0] != number(self.ID):
		return "", fmt.Errorf("etcd volume %s is still held by droplet %d", v.Name, v.DropletIDs[0])
	}
	var device string
	err = tasks.Retry{For: time.Minute, Pause: 50 * time.Millisecond}.Do(ctx, func() (err error) {
		device, err = filepath.EvalSymlinks(filepath.Join(h.root, "dev/disk/by-id/scsi-0DO_Volume_"+v.Name))
		return tasks.Transient(err)
	})
	return device, err
}
