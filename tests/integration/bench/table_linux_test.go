//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
)

// row is one figure. Its target is the most that the median may be.
type row struct {
	figure   string
	unit     unit
	samples  []float64
	baseline string
	target   float64
}

// unit is the format of one value.
type unit string

const (
	count     unit = "%.0f"
	seconds   unit = "%.3g s"
	megabytes unit = "%.0f MB"
	mebibytes unit = "%.0f MiB"
	percent   unit = "%.2f%%"
	ratio     unit = "%.2f"
)

func (u unit) of(value float64) string { return fmt.Sprintf(string(u), value) }

// spread gives the median, and the range if the samples differ.
func (u unit) spread(samples []float64) string {
	least, most := u.of(slices.Min(samples)), u.of(slices.Max(samples))
	if least == most {
		return most
	}
	return fmt.Sprintf("%s (%s to %s)", u.of(median(samples)), least, most)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

var (
	// runs is how many samples each figure has.
	runs  int
	table []row
)

func TestMain(m *testing.M) {
	var err error
	if runs, err = strconv.Atoi(cmp.Or(os.Getenv("BENCH_RUNS"), "5")); err != nil || runs < 1 {
		fmt.Fprintln(os.Stderr, "BENCH_RUNS must be a number from 1 up")
		os.Exit(2)
	}
	code := m.Run()
	fmt.Printf("\nMedians of %d runs, with their range, on %d cores.\n\n", runs, runtime.NumCPU())
	fmt.Println("| Figure | clusterctl | Baseline | Target | |\n|---|--:|--:|--:|---|")
	for _, r := range table {
		verdict := "met"
		if median(r.samples) > r.target {
			verdict = "**missed**"
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", r.figure, r.unit.spread(r.samples), r.baseline, r.unit.of(r.target), verdict)
	}
	fmt.Println()
	os.Exit(code)
}

// report adds rows to the table. A missed target is no failure, since it may be the host's doing.
func report(b *testing.B, rows ...row) {
	b.ReportMetric(0, "ns/op")
	table = append(table, rows...)
}

// eachRun gives every run a clean-up of its own, and stops the benchmark at a failure.
func eachRun(b *testing.B, name string, run func(b *testing.B)) {
	b.Helper()
	if !b.Run(name, func(b *testing.B) { b.ReportMetric(0, "ns/op"); run(b) }) {
		b.FailNow()
	}
}
