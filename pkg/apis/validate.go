package apis

import (
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"clusterctl/internal/yamltree"
)

// Validate checks a defaulted cluster without the network. The error has a line
// for each mistake. A cluster with no groups is valid: only planning needs them.
func Validate(c *Cluster) error { return validate(c).Err() }

func validate(c *Cluster) yamltree.Problems {
	v := &validator{cluster: c, spec: &c.Spec}
	v.identity()
	v.providerSupport()
	v.typedValues()
	v.network()
	v.api()
	v.groups()
	v.cloudLabels()
	v.iam()
	v.components()
	v.etcd()
	v.addons()
	v.assets()
	v.hosts()
	v.metal()
	v.apiServerPolicy()
	return v.problems
}

type validator struct {
	cluster  *Cluster
	spec     *ClusterSpec
	problems yamltree.Problems
}

// fail records a mistake. The path is in our format, such as spec.subnets[1].cidr; the message ends with what to do.
func (v *validator) fail(path, format string, args ...any) {
	v.problems.Add(yamltree.Position{}, path, format, args...)
}

func groupPath(i int) string { return yamltree.Item("spec.instanceGroups", i) }

func (v *validator) identity() {
	if v.required("metadata.name", v.cluster.Metadata.Name, "prod.example.com") {
		v.dnsName("metadata.name", v.cluster.Metadata.Name)
	}
	if v.spec.CloudProvider == "" {
		v.fail("spec.cloudProvider", "is required; write %s", join(allProviders, "or"))
	}
	if problem := checkVersion(v.spec.KubernetesVersion); problem != "" {
		v.fail("spec.kubernetesVersion", "%s", problem)
	}
	if v.spec.CloudProvider == GCE {
		v.required("spec.project", v.spec.Project, "my-project")
	}
	if key := v.spec.SSHPublicKey; key != "" {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(key)); err != nil || strings.Contains(strings.TrimSpace(key), "\n") {
			v.fail("spec.sshPublicKey", "is not one public key; give the line of a file such as ~/.ssh/id_ed25519.pub")
		}
		if v.spec.SSHKeyName != "" {
			v.fail("spec.sshKeyName", "cannot be set together with sshPublicKey; keep one of them")
		}
	}
}

// enums lists the values of each type that has few.
var enums = map[reflect.Type][]string{
	reflect.TypeFor[CloudProvider](): {string(AWS), string(GCE), string(DigitalOcean), string(Metal), string(Local)},
	reflect.TypeFor[Role]():          {string(RoleControlPlane), string(RoleNode), string(RoleBastion)},
	reflect.TypeFor[SubnetType]():    {string(SubnetPublic), string(SubnetPrivate), string(SubnetUtility)},
	reflect.TypeFor[Strategy]():      {string(StrategyInPlace), string(StrategyReplace)},
}

// typedValues checks all that a value's type alone decides: enums, durations, amounts, and that no number is negative.
func (v *validator) typedValues() {
	walk(reflect.ValueOf(v.cluster), "", "", func(value reflect.Value, path, _ string) bool {
		switch t := value.Type(); {
		case enums[t] != nil:
			v.oneOf(path, value.String(), enums[t]...)
		case t == reflect.TypeFor[Duration]():
			if d, err := time.ParseDuration(value.String()); err != nil || d < 0 {
				v.fail(path, "%q is not a duration; write one such as 90s, 15m or 24h", value.String())
			}
		case t == reflect.TypeFor[Amount]():
			digits, isPercentage := strings.CutSuffix(value.String(), "%")
			if n, err := strconv.ParseUint(digits, 10, 16); err != nil || isPercentage && n > 100 {
				v.fail(path, "%q is not a number of machines; write one such as 2, or a percentage such as 25%%", value.String())
			}
		case value.CanInt() && value.Int() < 0:
			v.fail(path, "%d is negative; write 0 or more", value.Int())
		}
		return true
	})
}

// required reports whether value is set.
func (v *validator) required(path, value, example string) bool {
	if value == "" {
		v.fail(path, "is required; write one such as %s", example)
	}
	return value != ""
}

// oneOf, like the checks below it, lets an unset value pass.
func (v *validator) oneOf(path, value string, allowed ...string) {
	if value == "" || slices.Contains(allowed, value) {
		return
	}
	if meant := yamltree.Closest(value, allowed); meant != "" {
		v.fail(path, "%q is not known; did you mean %s?", value, meant)
		return
	}
	v.fail(path, "%q is not known; write %s", value, join(allowed, "or"))
}

func (v *validator) dnsName(path, name string) {
	tooLong := func(label string) bool { return len(label) > validation.DNS1123LabelMaxLength }
	// A cluster's name need not resolve, so its labels may be longer than DNS allows.
	if name != "" && (len(validation.IsDNS1123Subdomain(name)) > 0 || strings.HasPrefix(path, "spec.api") && slices.ContainsFunc(strings.Split(name, "."), tooLong)) {
		v.fail(path, "%q is not a DNS-style name; use at most 253 lower-case letters, digits, hyphens and dots, with a letter or digit at each end", name)
	}
}

func (v *validator) between(path string, n, least, most int) {
	if n > 0 && (n < least || n > most) {
		v.fail(path, "%d is out of range; write a number from %d to %d", n, least, most)
	}
}

func (v *validator) atLeast(path string, d Duration, least time.Duration) {
	if given := d.Or(least); given >= 0 && given < least {
		v.fail(path, "%s is too short; write %s or more", d, least)
	}
}

func (v *validator) quantity(path, text string) (q resource.Quantity, ok bool) {
	if text == "" {
		return q, false
	}
	// The parser works out a power of ten of any size.
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(exponent) <= 3 && len(text) < 64 {
		if q, err := resource.ParseQuantity(text); err == nil && q.Sign() >= 0 {
			return q, true
		}
	}
	v.fail(path, "%q is not a quantity; write one such as 200m, 2 or 512Mi", text)
	return q, false
}

func (v *validator) url(path, text string, schemes ...string) {
	if u, err := url.Parse(text); text != "" && (err != nil || !slices.Contains(schemes, u.Scheme) || u.Host == "" && u.Scheme != "file") {
		v.fail(path, "is not a URL that can be used here; write one that starts with %s://", strings.Join(schemes, ":// or "))
	}
}

// unique reports a name that seen already holds, and adds it.
func (v *validator) unique(path, name string, seen map[string]bool) {
	if seen[name] && name != "" {
		v.fail(path, "%q is used twice; change or remove one", name)
	}
	seen[name] = true
}
