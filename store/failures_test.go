package store

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

var seeds = flag.Int64("seeds", 100, "how many random jobs the test of failures tries")

// addRandomFailures gives each of a job's tasks some failed attempts, of which the last may be final. It returns the final ones.
func (h history) addRandomFailures(r *rand.Rand, job int64, tasks int) (final []model.Attempt) {
	for task, rank := range r.Perm(tasks) {
		attempts := 1 + r.IntN(3)
		for number := range attempts {
			a := model.Attempt{
				Task: task, Number: number, State: model.TaskPending, EndTime: time.Unix(int64(100*number+rank), 0),
				Outcome: &model.Outcome{Cause: model.CauseExitCode, ExitCode: 1 + r.IntN(4)},
			}
			if number == attempts-1 && r.IntN(2) == 0 {
				a.State = model.TaskFailed
				final = append(final, a)
			}
			h.exec(`INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time, end_time, outcome)
VALUES ($1, $2, $3, 0, $4, 'node', '', 0, -1, '', $5, $5, $6)`, job, task, number, a.State, a.EndTime, a.Outcome)
		}
	}
	return final
}

func TestTheKindOfFailureThatFirstEndedATaskLeads(t *testing.T) {
	const tasks, limit = 5, 2
	h := newHistory(t)
	for seed := range *seeds {
		job := &Job{}
		job.Number = seed
		job.Demand.Barriers = seed%2 == 0
		final := h.addRandomFailures(rand.New(rand.NewPCG(uint64(seed), 0)), job.Number, tasks)
		groups, err := h.Failures(t.Context(), job, 0, tasks-1, limit)
		if err != nil {
			t.Fatal(err)
		}
		lead := groups[0]
		if len(final) == 0 {
			if lead.Final != 0 {
				t.Errorf("seed %d: no failure is final, but got %+v", seed, lead)
			}
			continue
		}
		want := slices.MinFunc(final, func(a, b model.Attempt) int { return a.EndTime.Compare(b.EndTime) })
		alike := slices.DeleteFunc(final, func(a model.Attempt) bool { return a.Outcome.ExitCode != want.Outcome.ExitCode })
		if !job.Demand.IsGang() {
			want = alike[0]
		}
		if lead.First.Task != want.Task || lead.First.Number != want.Number || lead.Final != len(alike) {
			t.Errorf("seed %d: got %+v, want %+v with %d final failures", seed, lead, want, len(alike))
		}
	}
}

func TestTheEndOfALogHasTheStartOfALongLastLine(t *testing.T) {
	h := newHistory(t)
	line := "CUDA out of memory" + strings.Repeat(".", 100_000)
	for seq, chunk := range slices.Collect(slices.Chunk([]byte(line), 4096)) {
		h.exec(`INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data) VALUES (1, 0, 0, $1, 0, 'stderr', now(), $2)`, seq, chunk)
	}
	end, isPartial, err := h.endOfLog(t.Context(), &Attempt{Job: 1, Attempt: model.Attempt{Outcome: &model.Outcome{}}})
	if string(end) != line || isPartial || err != nil {
		t.Errorf("got %d of %d bytes, partial: %v, error: %v", len(end), len(line), isPartial, err)
	}
}
