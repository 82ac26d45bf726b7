//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// cutMark stands in a gathered log where a notice says that the project's budget was spent.
const cutMark = "\x00"

// gatherLogs reads what a job's tasks have printed, and what Candor has said in between.
func (e *evidence) gatherLogs(client rig.Client, id string) {
	e.logs = map[attemptKey]string{}
	e.notices = map[attemptKey]string{}
	for page := (model.LogPage{More: true}); page.More; {
		page = rig.Get[model.LogPage](client, "/candor"+client.JobPath(id)+"/logs?cursor="+page.Cursor)
		for _, entry := range page.Entries {
			key := attemptKey{entry.Task, entry.Attempt}
			text := string(entry.Data)
			switch {
			case entry.Stream == model.Stdout:
				e.logs[key] += text
			case entry.Stream == model.Stderr:
				e.errors += text
			case entry.Stream == model.Notice && strings.Contains(text, "have reached their budget"):
				e.logs[key] += cutMark
			case entry.Stream == model.Notice:
				e.notices[key] += text
			}
		}
	}
}

// printed is what an attempt's log shows.
type printed struct {
	run       string // It is empty if no line is whole.
	last      int    // the number of the last line
	isInOrder bool   // No line is repeated, and lines are missing only at a cut.
	endsInCut bool
}

// readLog reads lines that begin with a run's name and their number. A cut may fall within a line.
func readLog(log string) printed {
	var p printed
	for i, part := range strings.Split(log, cutMark) {
		p.endsInCut = i > 0
		if p.endsInCut {
			_, part, _ = strings.Cut(part, "\n")
		}
		lines := strings.Split(part, "\n")
		for _, line := range lines[:len(lines)-1] {
			var run string
			var number int
			_, err := fmt.Sscan(line, &run, &number)
			isNext := number == p.last+1 || p.endsInCut && number > p.last
			isOtherRun := p.run != "" && run != p.run
			if err != nil || !isNext || isOtherRun {
				return p
			}
			p = printed{run: run, last: number}
		}
	}
	p.isInOrder = true
	return p
}

// spendLogBudget leaves the default project no room for output. The servers then cut it as they do within their disk's reserve.
func (a *arena) spendLogBudget() healFunc {
	apply := func(gib float64) {
		status, answer := a.sendUntilAnswered(http.MethodPost, "/candor/v1/cluster:apply", fmt.Sprintf("projects: [{name: default, maxLogGib: %f}]", gib))
		if status != http.StatusOK {
			a.t.Errorf("a budget was refused: %s", answer)
		}
	}
	before := a.countCuts()
	apply(0.001)
	return func() bool {
		apply(100)
		return a.countCuts() > before
	}
}

// countCuts counts the notices of missing output in all logs.
func (a *arena) countCuts() (count int) {
	rig.Eventually(a.t, "Postgres answers", func() bool {
		conn, err := pgx.Connect(a.t.Context(), a.database)
		if err != nil {
			return false
		}
		defer conn.Close(a.t.Context())
		return conn.QueryRow(a.t.Context(), "SELECT count(*) FROM logs WHERE is_gap").Scan(&count) == nil
	})
	return count
}

func TestTheCheckerAllowsAGapOnlyAtANotice(t *testing.T) {
	for log, want := range map[string]printed{
		"":                      {isInOrder: true},
		"a 1 xyz\na 2\na":       {run: "a", last: 2, isInOrder: true},
		"a 1\na|yz\na 5\na 6\n": {run: "a", last: 6, isInOrder: true},
		"a 1\n|":                {run: "a", last: 1, isInOrder: true, endsInCut: true},
		"|a 4\n":                {isInOrder: true, endsInCut: true},
		"a 2\n":                 {},
		"a 1\nb 2\n":            {run: "a", last: 1},
		"a 1\n|a 3\na 4\na 6\n": {run: "a", last: 4},
		"a 1\na 2\n|a 1\na 2\n": {run: "a", last: 2, endsInCut: true},
		"a 1\na 2\na 2\n|a 9\n": {run: "a", last: 2},
	} {
		if got := readLog(strings.ReplaceAll(log, "|", cutMark)); got != want {
			t.Errorf("%q: got %+v, want %+v", log, got, want)
		}
	}
}
