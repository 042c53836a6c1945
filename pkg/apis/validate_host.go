package apis

import (
	"encoding/hex"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/pelletier/go-toml/v2"

	"k8s.io/apimachinery/pkg/util/validation"

	"clusterctl/internal/yamltree"
)

// agentFolders belong to the agent and to etcd. A file of the spec could replace a key or a database there.
var agentFolders = []string{"/etc/clusterctl", "/etc/kubernetes/pki", "/mnt/etcd", "/opt/clusterctl", "/var/lib/clusterctl"}

// hostScope is where host settings stand: the cluster, or one group.
type hostScope struct {
	*validator
	parent string
	// role is the group's, or empty for the cluster.
	role Role
}

// hosts checks all that customises machines.
func (v *validator) hosts() {
	hostScope{v, "spec", ""}.check(&v.spec.HostSettings)
	for i := range v.spec.InstanceGroups {
		g := &v.spec.InstanceGroups[i]
		hostScope{v, groupPath(i), g.Role}.check(&g.HostSettings)
		v.ignition(groupPath(i), g)
	}
	v.egressProxy()
}

func (s hostScope) check(settings *HostSettings) {
	s.files(settings.Files)
	s.hostname(settings.Hostname)
	s.units(settings)
	s.programs(settings.Programs)
	s.containerd(s.parent+".containerd", settings.Containerd)
	for _, name := range sortedKeys(settings.Sysctls) {
		at, value := s.parent+".sysctls."+name, settings.Sysctls[name]
		switch {
		case !isWord(name, "._-/") || strings.Contains(name, "..") || !strings.Contains(name, "."):
			s.fail(at, "is not the name of a kernel setting; write one such as fs.file-max")
		case strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }):
			s.fail(at, "has a line break; write the value on one line")
		case s.spec.CloudProvider == Local && !strings.HasPrefix(name, "net."):
			s.fail(at, "local machines share this host's kernel, so only net.* settings are their own; set it on the host, and remove it here")
		}
	}
	for i, name := range settings.KernelModules {
		at := yamltree.Item(s.parent+".kernelModules", i)
		if s.word(at, name, "_-", "ip_vs") && s.spec.CloudProvider == Local {
			s.fail(at, "local machines share this host's kernel; load the module on the host, and remove it here")
		}
	}
	for i, name := range settings.Packages {
		s.word(yamltree.Item(s.parent+".packages", i), name, "._-+", "nfs-common")
	}
}

func (s hostScope) hostname(pattern string) {
	// The kernel's limit.
	const longest = 64
	name := strings.ReplaceAll(pattern, "{node}", "n")
	if pattern != "" && (len(name) > longest || len(validation.IsDNS1123Subdomain(name)) > 0) {
		s.fail(s.parent+".hostname", `%q is not a hostname; use at most %d lower-case letters, digits, hyphens and dots, as in "{node}.example.com"`, pattern, longest)
	}
}

// isWord reports whether text starts with a letter or digit, and holds only those and the given marks.
func isWord(text, marks string) bool {
	for i, r := range text {
		if (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)) && (i == 0 || !strings.ContainsRune(marks, r)) {
			return false
		}
	}
	return text != "" && len(text) <= 200
}

func (v *validator) word(path, text, marks, example string) bool {
	if !isWord(text, marks) {
		v.fail(path, "%q is not a valid name; write one such as %s", text, example)
	}
	return isWord(text, marks)
}

// once checks an item's roles, and that no earlier item gave the same key to the same machines.
func (s hostScope) once(at, field, key string, roles []Role, seen map[string]bool) {
	switch {
	case len(roles) == 0:
		roles = []Role{RoleControlPlane, RoleNode}
	case s.role != "" && !slices.Contains(roles, s.role):
		s.fail(at+".roles", "leaves out the group's own role, so this would reach no machine; remove roles")
	case !slices.ContainsFunc(roles, func(r Role) bool { return r != RoleBastion }):
		s.fail(at+".roles", "a bastion runs no agent; use its group's additionalUserData")
	}
	if slices.ContainsFunc(roles, func(r Role) bool { return seen[string(r)+key] }) {
		s.fail(at+"."+field, "%q is used twice; change or remove one", key)
	}
	for _, role := range roles {
		seen[string(role)+key] = true
	}
}

func (s hostScope) files(files []File) {
	seen := map[string]bool{}
	for i, file := range files {
		at := yamltree.Item(s.parent+".files", i)
		s.once(at, "path", file.Path, file.Roles, seen)
		if !path.IsAbs(file.Path) || path.Clean(file.Path) != file.Path || file.Path == "/" || strings.ContainsFunc(file.Path, unicode.IsControl) {
			s.fail(at+".path", "%q is not a plain absolute path; write one such as /etc/example.conf", file.Path)
		}
		for _, folder := range agentFolders {
			if strings.HasPrefix(file.Path+"/", folder+"/") {
				s.fail(at+".path", "%s belongs to clusterctl; choose another folder", folder)
			}
		}
		if _, err := strconv.ParseUint(file.Mode, 8, 9); file.Mode != "" && err != nil {
			s.fail(at+".mode", "%q is not octal permissions; write them like 0644", file.Mode)
		}
		sources := slices.DeleteFunc([]string{file.Content, file.ContentFile, file.ContentEnv, file.ContentRef, file.URL}, func(s string) bool { return s == "" })
		if len(sources) > 1 {
			s.fail(at, "has more than one source of content; keep one of content, contentFile, contentEnv and url")
		}
		if file.URL != "" || file.SHA256 != "" {
			s.download(at, file.URL, file.SHA256)
		}
		if file.URL != "" && file.Secret {
			s.fail(at+".secret", "a file's URL is in plans and on every machine, so its content is no secret; use contentFile or contentEnv")
		}
	}
}

func (v *validator) download(parent, location, sha256 string) {
	v.required(parent+".url", location, "https://example.com/file")
	v.publicURL(parent+".url", location, "https", "http", "file")
	if sum, err := hex.DecodeString(sha256); err != nil || len(sum) != 32 || sha256 != strings.ToLower(sha256) {
		v.fail(parent+".sha256", "a download needs its checksum; write the 64 lower-case digits that sha256sum prints")
	}
}

// publicURL checks a URL that goes into plans and node config.
func (v *validator) publicURL(path, text string, schemes ...string) {
	v.url(path, text, schemes...)
	if u, err := url.Parse(text); err == nil && u.User != nil {
		v.fail(path, "has a user or password, which plans would show; remove them")
	} else if err == nil && strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`'"\`, r) }) {
		v.fail(path, "has a space, a quote or a character outside ASCII; percent-encode it")
	}
}

func (s hostScope) units(settings *HostSettings) {
	seen := map[string]bool{}
	claim := func(at, name string, roles []Role) {
		s.once(at, "name", name, roles, seen)
		if name == "kubelet.service" || name == "containerd.service" || strings.HasPrefix(name, "clusterctl-") {
			s.fail(at+".name", "%s is clusterctl's own; choose another name, or put a drop-in among files", name)
		}
	}
	for i, unit := range settings.SystemdUnits {
		at := yamltree.Item(s.parent+".systemdUnits", i)
		s.unitName(at+".name", unit.Name)
		claim(at, unit.Name, unit.Roles)
		for j, file := range unit.RestartOn {
			isIt := func(f File) bool { return f.Path == file }
			inGroup := s.role == "" && slices.ContainsFunc(s.spec.InstanceGroups, func(g InstanceGroup) bool { return slices.ContainsFunc(g.Files, isIt) })
			if !inGroup && !slices.ContainsFunc(settings.Files, isIt) && !slices.ContainsFunc(s.spec.Files, isIt) {
				s.fail(yamltree.Item(at+".restartOn", j), "%s is not among files; add it there, or remove it here", file)
			}
		}
	}
	for i, hook := range settings.Hooks {
		at := yamltree.Item(s.parent+".hooks", i)
		s.word(at+".name", hook.Name, "._-", "mount-disks")
		claim(at, hook.Name+".service", hook.Roles)
		if (hook.Script == "") == (hook.Manifest == "") {
			s.fail(at, "needs exactly one of script and manifest; write one")
		}
		for j, name := range hook.Before {
			s.unitName(yamltree.Item(at+".before", j), name)
		}
		for j, name := range hook.Requires {
			if s.unitName(yamltree.Item(at+".requires", j), name); name == "kubelet.service" {
				s.fail(yamltree.Item(at+".requires", j), "a hook runs before kubelet; use systemdUnits for what comes after it")
			}
		}
	}
}

func (v *validator) unitName(at, name string) {
	kinds := []string{".service", ".socket", ".timer", ".path", ".mount", ".automount", ".swap", ".target", ".slice", ".device"}
	if !isWord(name, `._-@:\`) || !slices.Contains(kinds, path.Ext(name)) {
		v.fail(at, "%q is not the name of a systemd unit; write one such as rpc-statd.service", name)
	}
}

func (s hostScope) programs(programs []Program) {
	seen := map[string]bool{}
	for i, program := range programs {
		at := yamltree.Item(s.parent+".programs", i)
		if s.word(at+".name", program.Name, "._-", "kubelet"); slices.Contains([]string{"clusterctl", "containerd", "containerd-shim-runc-v2", "ctr"}, program.Name) {
			s.fail(at+".name", "%s cannot be replaced here; use assets.bundle or assets.fileRepository", program.Name)
		}
		s.unique(at+".name", strings.TrimSpace(program.Name+" "+program.Architecture), seen)
		s.oneOf(at+".architecture", program.Architecture, "amd64", "arm64")
		s.download(at, program.URL, program.SHA256)
	}
}

func (v *validator) containerd(parent string, c Containerd) {
	v.process(parent, "containerd", Process{Env: c.Env})
	for _, registry := range sortedKeys(c.RegistryMirrors) {
		at := parent + ".registryMirrors." + registry
		if registry != "*" && !isWord(registry, "._-:") {
			v.fail(at, "is not a registry; write a host such as docker.io, or * for all")
		}
		if len(c.RegistryMirrors[registry]) == 0 {
			v.fail(at, "lists no mirror; write one such as https://mirror.example.com")
		}
		for i, mirror := range c.RegistryMirrors[registry] {
			v.required(yamltree.Item(at, i), mirror, "https://mirror.example.com")
			v.publicURL(yamltree.Item(at, i), mirror, "https", "http")
		}
	}
	var config map[string]any
	if err := toml.Unmarshal([]byte(c.Config), &config); err != nil {
		v.fail(parent+".config", "is not TOML (%v); mend it", err)
	}
	plugins, _ := config["plugins"].(map[string]any)
	old, _ := plugins["io.containerd.grpc.v1.cri"].(map[string]any)
	if version, given := config["version"]; given && version != int64(3) || old["containerd"] != nil || old["registry"] != nil || old["cni"] != nil {
		v.fail(parent+".config", "is not in containerd's version 3 format; convert it with containerd config migrate")
	}
}

func (v *validator) egressProxy() {
	proxy := v.spec.EgressProxy
	v.publicURL("spec.egressProxy.url", proxy.URL, "http", "https")
	if len(proxy.Excludes) > 0 {
		v.required("spec.egressProxy.url", proxy.URL, "http://proxy.example.com:3128")
	}
	for i, host := range proxy.Excludes {
		if !isWord(strings.TrimLeft(host, "*.:"), "._-:/") {
			v.fail(yamltree.Item("spec.egressProxy.excludes", i), "%q is not one name, address or range; write one such as .example.com or 10.1.0.0/16", host)
		}
	}
}
