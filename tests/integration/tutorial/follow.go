package tutorial

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"clusterctl/tests/integration/cli"
)

// Reader is someone who follows a tutorial.
type Reader struct {
	// User's settings stand in for the page's placeholders: a line "export NAME=..." is left out if Env has NAME.
	// What the page exports is added to Env.
	*cli.User
	// NoMachines says that the cloud is a fake, on which nothing boots. An apply then gets --cloudonly. A command that
	// needs running machines is left out, and must stand word for word in the local tutorial, where it does run.
	NoMachines bool
	// After holds checks, each given what its step printed to stdout.
	After map[Step]func(stdout string)
}

var (
	exports       = regexp.MustCompile(`^export (\w+=)`)
	applies       = regexp.MustCompile(`^(clusterctl update cluster .*--yes)`)
	needsMachines = regexp.MustCompile(`^(kubectl|clusterctl (validate cluster|ssh)) ?`)
)

// Follow runs the tutorial from its first step to its last, and ends the test when a command fails.
func (p Page) Follow(t testing.TB, r Reader) {
	t.Helper()
	r.AddToPath(filepath.Dir(r.Command().Path))
	for _, step := range steps {
		var stdout string
		for _, b := range p.blocks[step] {
			switch b.language {
			case "sh":
				stdout += r.shell(t, p.name+", "+string(step), r.script(t, b.text))
			case "diff":
				r.patch(t, b.text)
			}
		}
		if check := r.After[step]; check != nil {
			check(stdout)
		}
	}
}

// script returns the lines of a block that this reader types.
func (r Reader) script(t testing.TB, text string) string {
	t.Helper()
	var script strings.Builder
	for line := range strings.Lines(text) {
		export := exports.FindStringSubmatch(line)
		switch {
		case export != nil && slices.ContainsFunc(r.Env, func(setting string) bool { return strings.HasPrefix(setting, export[1]) }):
		case !r.NoMachines:
			script.WriteString(line)
		case !needsMachines.MatchString(line):
			script.WriteString(applies.ReplaceAllString(line, "$1 --cloudonly"))
		case !slices.Contains(Read(t, "local.md").commands(), line):
			t.Fatalf("no test runs %q: it needs machines, and the local tutorial lacks it", line)
		}
	}
	return script.String()
}

// shell runs a script in the user's home, and keeps what it exports.
func (r Reader) shell(t testing.TB, where, script string) string {
	t.Helper()
	settings := filepath.Join(t.TempDir(), "env")
	cmd := exec.CommandContext(t.Context(), "bash", "-eux", "-o", "pipefail", "-c", script+`env -0 >"$0"`, settings)
	var stderr strings.Builder
	cmd.Dir, cmd.Env, cmd.Stderr = r.Home, r.Env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", where, err, stdout, &stderr)
	}
	env, err := os.ReadFile(settings)
	if err != nil {
		t.Fatal(err)
	}
	r.Env = strings.Split(strings.TrimSuffix(string(env), "\x00"), "\x00")
	return string(stdout)
}

// patch makes the edit that a diff block shows. Its old lines must stand in the spec exactly once.
func (r Reader) patch(t testing.TB, diff string) {
	t.Helper()
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	spec, err := os.ReadFile(filepath.Join(r.Home, SpecFile))
	if err != nil {
		t.Fatal(err)
	}
	if strings.Count(string(spec), "\n"+before) != 1 {
		t.Fatalf("want these lines once:\n%s\nin the spec:\n%s", before, spec)
	}
	r.Write(SpecFile, strings.Replace(string(spec), "\n"+before, "\n"+after, 1))
}
