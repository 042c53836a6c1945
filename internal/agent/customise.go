package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"clusterctl/internal/files"
	"clusterctl/internal/node"
	"clusterctl/pkg/assets"
)

// originalsDir holds what was at a path before the spec put a file there.
const originalsDir = node.StateDir + "/originals"

func fileAt(r *node.Revision, path string) (f node.File, found bool) {
	if at := slices.IndexFunc(r.Files, func(f node.File) bool { return f.Path == path }); at >= 0 {
		return r.Files[at], true
	}
	return f, false
}

// keepOriginals copies aside the machine's own files that the revision is about to replace.
func (a *agent) keepOriginals(ctx context.Context, r *node.Revision) error {
	for _, f := range r.Files {
		if f.Path == node.AgentEnvFile || slices.Contains(a.memory.Files, f.Path) {
			continue
		}
		info, missing := os.Lstat(f.Path)
		if missing == nil && info.IsDir() {
			return fmt.Errorf("%s is a folder; give the file's own path", f.Path)
		}
		// A copy from an earlier time in the spec says nothing of what is there now.
		if err := files.Remove(originalsDir + f.Path); err != nil {
			return err
		}
		if missing != nil {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(originalsDir+f.Path), 0o700); err != nil {
			return err
		}
		if _, err := run(ctx, "cp", "--archive", "--remove-destination", "--no-target-directory", f.Path, originalsDir+f.Path); err != nil {
			return err
		}
	}
	return nil
}

// withdraw removes a file that has left the spec, or puts back the one that it replaced.
// The copy stays, so that a second call after a crash does the same.
func withdraw(ctx context.Context, path string) error {
	if _, err := os.Lstat(originalsDir + path); errors.Is(err, fs.ErrNotExist) {
		return files.Remove(path)
	}
	_, err := run(ctx, "cp", "--archive", "--remove-destination", "--no-target-directory", originalsDir+path, path)
	return err
}

// placeDownload puts a file of the spec that has a URL in place. It may be too large to hold in memory.
func (a *agent) placeDownload(ctx context.Context, r *node.Revision, f node.File) error {
	if hash, _ := files.SHA256(f.Path); hash == f.SHA256 {
		return os.Chmod(f.Path, f.Mode)
	}
	at := slices.IndexFunc(r.Downloads, func(d assets.File) bool { return d.Name == f.Path })
	if at < 0 {
		return errors.New("the revision has no download for it")
	}
	source, err := a.fetch(ctx, r.Downloads[at])
	if err != nil {
		return err
	}
	content, err := os.Open(source)
	if err != nil {
		return err
	}
	defer content.Close()
	return files.Replace(f.Path, content, f.Mode)
}

// followProxy starts the agent anew when its proxy changes, since Go reads the variables only once.
func (a *agent) followProxy(ctx context.Context, r *node.Revision) error {
	wanted, _ := fileAt(r, node.AgentEnvFile)
	current, _ := os.ReadFile(node.AgentEnvFile)
	if string(current) == wanted.Content {
		return nil
	}
	variables := readVariables(wanted.Content)
	// Behind a proxy that is not there, the agent could never be told to go back.
	if proxy, err := url.Parse(variables["HTTPS_PROXY"]); err == nil && proxy.Host != "" {
		port := proxy.Port()
		if port == "" {
			port = proxy.Scheme
		}
		connection, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), port))
		if err != nil {
			return fmt.Errorf("the egress proxy does not answer: %w", err)
		}
		connection.Close()
	}
	if _, err := files.Ensure(node.AgentEnvFile, []byte(wanted.Content), 0o644); err != nil {
		return err
	}
	var failures []error
	for name := range readVariables(string(current)) {
		failures = append(failures, os.Unsetenv(name))
	}
	for name, value := range variables {
		failures = append(failures, os.Setenv(name, value))
	}
	return errors.Join(append(failures, a.restartSelf())...)
}

func readVariables(text string) map[string]string {
	variables := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, found := strings.Cut(strings.TrimSpace(line), "="); found {
			variables[name] = strings.Trim(value, "'")
		}
	}
	return variables
}

// shareRegistryCredentials gives containerd the logins of kubelet's file, for the pause image and for mirrors.
func shareRegistryCredentials(r *node.Revision) error {
	if _, given := fileAt(r, node.RegistryCredentialsFile); !given {
		return files.Remove(node.ContainerdCredentialsFile)
	}
	dockerConfig, err := os.ReadFile(node.RegistryCredentialsFile)
	if err != nil {
		return err
	}
	config, err := containerdCredentials(dockerConfig)
	if err == nil {
		_, err = files.Ensure(node.ContainerdCredentialsFile, config, 0o600)
	}
	return err
}

func containerdCredentials(dockerConfig []byte) ([]byte, error) {
	type login struct {
		Auth          string `toml:"auth,omitempty"`
		Username      string `toml:"username,omitempty"`
		Password      string `toml:"password,omitempty"`
		IdentityToken string `toml:"identitytoken,omitempty"`
	}
	var docker struct{ Auths map[string]login }
	// The decoder's own message could quote a password.
	if json.Unmarshal(dockerConfig, &docker) != nil {
		return nil, fmt.Errorf(`%s is not a Docker config.json; write it like {"auths": {"HOST": {"auth": "..."}}}`, node.RegistryCredentialsFile)
	}
	configs := map[string]any{}
	for key, login := range docker.Auths {
		host, path, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "https://"), "http://"), "/")
		// containerd knows logins by host alone. One for a part of a registry, or for many, is left to kubelet.
		if !slices.Contains([]string{"", "v1", "v2"}, strings.Trim(path, "/")) || strings.Contains(host, "*") {
			continue
		}
		if host == "docker.io" || host == "index.docker.io" {
			host = "registry-1.docker.io"
		}
		configs[host] = map[string]any{"auth": login}
	}
	return toml.Marshal(map[string]any{"version": 3, "plugins": map[string]any{
		"io.containerd.cri.v1.images": map[string]any{"registry": map[string]any{"configs": configs}},
	}})
}
