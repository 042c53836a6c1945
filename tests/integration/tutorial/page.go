// Package tutorial runs the commands of a provider's tutorial, as they stand in docs/.
package tutorial

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"clusterctl/tests/integration/cli"
)

// Step is a heading under a page's "## Tutorial".
type Step string

// The steps of every tutorial.
const (
	SetUp  Step = "1. Set up"
	Write  Step = "2. Write the spec"
	Create Step = "3. Create the cluster"
	Use    Step = "4. Use it"
	Change Step = "5. Change it"
	Delete Step = "6. Delete it"
)

var steps = []Step{SetUp, Write, Create, Use, Change, Delete}

// SpecFile is the file that Write leaves in the user's home, and that a diff block edits.
const SpecFile = "cluster.yaml"

// block is a fenced block: sh is run, diff is applied to SpecFile, and text is only for the reader.
type block struct{ language, text string }

// Page is a tutorial.
type Page struct {
	name   string
	blocks map[Step][]block
}

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// Read returns the tutorial of a page under docs/, and ends the test unless it has the common shape.
func Read(t testing.TB, name string) Page {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(cli.Root(), "docs", name))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(content), "\n## Tutorial\n")
	section, _, _ = strings.Cut(section, "\n## ")
	page := Page{name: name, blocks: map[Step][]block{}}
	var found []Step
	for _, part := range strings.Split(section, "\n### ")[1:] {
		heading, body, _ := strings.Cut(part, "\n")
		step := Step(heading)
		found = append(found, step)
		for _, match := range fenced.FindAllStringSubmatch(body, -1) {
			if !slices.Contains([]string{"sh", "diff", "text"}, match[1]) {
				t.Fatalf("%s, %s: a block is marked %q, not sh, diff or text", name, step, match[1])
			}
			page.blocks[step] = append(page.blocks[step], block{match[1], match[2]})
		}
		if !slices.ContainsFunc(page.blocks[step], func(b block) bool { return b.language == "sh" }) {
			t.Fatalf("%s, %s: no commands", name, step)
		}
	}
	if !slices.Equal(found, steps) {
		t.Fatalf("%s: the steps under ## Tutorial are %q, want %q", name, found, steps)
	}
	return page
}

// commands returns every line of the page's sh blocks.
func (p Page) commands() (lines []string) {
	for _, step := range steps {
		for _, b := range p.blocks[step] {
			if b.language == "sh" {
				lines = slices.AppendSeq(lines, strings.Lines(b.text))
			}
		}
	}
	return lines
}
