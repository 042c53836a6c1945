package model

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
)

const auditLogFile = "/var/log/kubernetes/audit.log"

// apiServerPolicy adds the files that say whom the API server knows, what it
// admits and what it records. It returns the spec's extraArgs with the flags that go with them.
func apiServerPolicy(r *node.Revision, settings apis.APIServer) (map[string]string, error) {
	authentication := map[string]any{
		"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthenticationConfiguration",
		"anonymous": map[string]any{"enabled": true, "conditions": []map[string]string{{"path": "/healthz"}, {"path": "/livez"}, {"path": "/readyz"}}},
	}
	oidc, err := oidcFromFlags(settings.ExtraArgs, r.Files)
	if err != nil {
		return nil, err
	}
	if oidc = cmp.Or(settings.OIDC, oidc); oidc != nil {
		authentication["jwt"] = []any{jwtAuthenticator(oidc)}
	}
	// Each of these is a flag, and what the file that it names holds.
	configs := map[string]map[string]any{"authentication-config": authentication}
	ours := map[string]string{}

	plugins := strings.FieldsFunc("NodeRestriction,"+settings.ExtraArgs["enable-admission-plugins"], func(r rune) bool { return r == ',' })
	var configured []map[string]any
	for _, name := range slices.Sorted(maps.Keys(settings.AdmissionPlugins)) {
		plugins = append(plugins, name)
		if configuration := settings.AdmissionPlugins[name]; len(configuration) > 0 {
			configured = append(configured, map[string]any{"name": name, "configuration": configuration})
		}
	}
	if len(configured) > 0 {
		configs["admission-control-config-file"] = map[string]any{"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": configured}
	}
	if len(settings.AuditPolicy) > 0 {
		configs["audit-policy-file"] = overlay(map[string]any{"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}, settings.AuditPolicy)
		ours = map[string]string{"audit-log-path": auditLogFile, "audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100"}
	}
	for flag, config := range configs {
		text, err := toYAML(config)
		if err != nil {
			return nil, err
		}
		subject, _, _ := strings.Cut(flag, "-")
		ours[flag] = node.APIServerConfigDir + "/" + subject + ".yaml"
		r.Files = append(r.Files, node.File{Path: ours[flag], Mode: 0o644, Content: text})
	}

	args := overlay(ours, settings.ExtraArgs)
	args["enable-admission-plugins"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(plugins))), ",")
	maps.DeleteFunc(args, func(flag, _ string) bool { return strings.HasPrefix(flag, "oidc-") })
	return args, nil
}

// denyExternalIPs keeps whoever may write a Service from having kube-proxy hand them the traffic for a machine's address.
func denyExternalIPs(settings *apis.APIServer) error {
	const plugin = "DenyServiceExternalIPs"
	if strings.Contains(settings.ExtraArgs["disable-admission-plugins"], plugin) {
		return fmt.Errorf("spec.kubeAPIServer.extraArgs.disable-admission-plugins: without %s, a Service could pose as a joining worker on this provider; remove it from the list", plugin)
	}
	plugins := map[string]map[string]any{plugin: nil}
	maps.Copy(plugins, settings.AdmissionPlugins)
	settings.AdmissionPlugins = plugins
	return nil
}

// oidcFromFlags reads the oidc-* flags, which the API server refuses beside the file that we give it.
func oidcFromFlags(args map[string]string, files []node.File) (*apis.OIDC, error) {
	if args["oidc-issuer-url"] == "" {
		return nil, nil
	}
	oidc := &apis.OIDC{
		IssuerURL: args["oidc-issuer-url"], ClientID: args["oidc-client-id"],
		UsernameClaim: args["oidc-username-claim"], UsernamePrefix: args["oidc-username-prefix"],
		GroupsClaim: args["oidc-groups-claim"], GroupsPrefix: args["oidc-groups-prefix"],
		RequiredClaims: map[string]string{},
	}
	for pair := range strings.SplitSeq(args["oidc-required-claim"], ",") {
		if claim, value, _ := strings.Cut(pair, "="); claim != "" {
			oidc.RequiredClaims[claim] = value
		}
	}
	if caFile := args["oidc-ca-file"]; caFile != "" {
		at := slices.IndexFunc(files, func(f node.File) bool { return f.Path == caFile && f.Content != "" })
		if at < 0 {
			return nil, fmt.Errorf("extraArgs.oidc-ca-file: no control-plane file of the spec gives the content of %s; add one, or use kubeAPIServer.oidc", caFile)
		}
		oidc.CA = files[at].Content
	}
	return oidc, nil
}

// jwtAuthenticator keeps the defaults of the oidc-* flags.
func jwtAuthenticator(oidc *apis.OIDC) map[string]any {
	claim, prefix := cmp.Or(oidc.UsernameClaim, "sub"), oidc.UsernamePrefix
	if prefix == "-" {
		prefix = ""
	} else if prefix == "" && claim != "email" {
		prefix = oidc.IssuerURL + "#"
	}
	mappings := map[string]any{"username": map[string]string{"claim": claim, "prefix": prefix}}
	if oidc.GroupsClaim != "" {
		mappings["groups"] = map[string]string{"claim": oidc.GroupsClaim, "prefix": oidc.GroupsPrefix}
	}
	issuer := map[string]any{"url": oidc.IssuerURL, "audiences": []string{oidc.ClientID}}
	if oidc.CA != "" {
		issuer["certificateAuthority"] = oidc.CA
	}
	rules := []map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(oidc.RequiredClaims)) {
		rules = append(rules, map[string]string{"claim": name, "requiredValue": oidc.RequiredClaims[name]})
	}
	return map[string]any{"issuer": issuer, "claimMappings": mappings, "claimValidationRules": rules}
}

// filesForFlags returns the files that flags name or that lie in a folder they name. With each
// come those beside and below it, which it may name in turn, unless its folder is a shared one.
func filesForFlags(files []node.File, args map[string]string) []node.File {
	named := map[string]bool{}
	for _, value := range args {
		for _, word := range strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ':' }) {
			named[path.Clean(word)] = true
		}
	}
	for _, f := range files {
		if named[f.Path] {
			named[path.Dir(f.Path)] = true
		}
	}
	for _, shared := range []string{"/", "/etc", node.KubernetesDir} {
		delete(named, shared)
	}
	used := slices.DeleteFunc(slices.Clone(files), func(f node.File) bool {
		for at := f.Path; at != "/"; at = path.Dir(at) {
			if named[at] {
				return false
			}
		}
		return true
	})
	slices.SortFunc(used, func(a, b node.File) int { return strings.Compare(a.Path, b.Path) })
	return used
}

// mountFiles shows files to a pod, and restarts it when one changes.
func mountFiles(pod *corev1.Pod, files []node.File) {
	for i, f := range files {
		mountHostPath(pod, fmt.Sprintf("file-%d", i), f.Path, corev1.HostPathFile, true)
	}
	if len(files) > 0 {
		_, hash := node.Encode(files)
		pod.Annotations["clusterctl/files"] = hash[:16]
	}
}
