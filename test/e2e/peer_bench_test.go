package e2e

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/test/rig"
)

var peerProgram = flag.String("peer", "", "the `path` of another build of candor, which a benchmark measures beside this one")

// compareWithPeer measures this program and the peer on a fresh cluster for each round, and prints the medians.
func compareWithPeer(b *testing.B, rounds int, flags []string, measure func(c *benchCluster, round int)) {
	programs := []string{rig.Program}
	if *peerProgram != "" {
		programs = append(programs, rig.Must(filepath.Abs(*peerProgram)))
	}
	defer func() { rig.Program = programs[0] }()
	results := &benchResults{figures: map[string][][]float64{}, programs: len(programs)}
	for round := range rounds {
		for i, program := range programs { // The programs take turns, so that a busy moment meets both.
			rig.Program = program
			c := &benchCluster{Server: rig.StartEmbedded(b, flags...)}
			c.record = func(row string, figure float64) { results.add(row, i, figure) }
			c.URL = c.Direct
			c.run(rig.Job("echo warm"))
			measure(c, round)
			c.Stop()
			_ = remove.Tree(string(c.Folder)) // Floods of output take gigabytes.
		}
	}
	fmt.Print(results)
}

// benchCluster is a server with its own Postgres and a local node of 4 CPUs.
type benchCluster struct {
	*rig.Server
	record func(row string, figure float64)
	jobs   int
}

// run submits a job, and returns how many seconds it took to succeed.
func (c *benchCluster) run(file string) float64 {
	c.jobs++
	id := fmt.Sprint("job", c.jobs)
	began := time.Now()
	c.Submit(id, file)
	var summary model.JobSummary
	for !summary.State.Finished() {
		summary = rig.Get[model.JobSummary](c.Client, "/candor"+c.JobPath(id)+":wait?timeout=30s")
	}
	if summary.State != model.JobSucceeded {
		c.T.Fatalf("job %s is %s", id, summary.State)
	}
	return time.Since(began).Seconds()
}

// benchResults has the figures of each row, by program and then by round.
type benchResults struct {
	programs int
	rows     []string
	figures  map[string][][]float64
}

func (r *benchResults) add(row string, program int, figure float64) {
	if r.figures[row] == nil {
		r.rows = append(r.rows, row)
		r.figures[row] = make([][]float64, r.programs)
	}
	r.figures[row][program] = append(r.figures[row][program], figure)
}

func (r *benchResults) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nmedians\tthis build\tpeer\tthis build over peer")
	for _, row := range r.rows {
		own := medianOf(r.figures[row][0])
		fmt.Fprintf(table, "%s\t%.4g", row, own)
		for _, figures := range r.figures[row][1:] {
			fmt.Fprintf(table, "\t%.4g\t%.2f", medianOf(figures), own/medianOf(figures))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // A Builder takes everything.
	return text.String()
}

func medianOf(figures []float64) float64 {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}
