package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/pgtest"
	"github.com/candor-batch/candor/store/record"
)

// history is a database that is filled with jobs and their attempts by SQL.
type history struct {
	*Store
	t *testing.T
}

func newHistory(t *testing.T) history {
	t.Helper()
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return history{s, t}
}

func (h history) exec(sql string, args ...any) {
	h.t.Helper()
	if _, err := h.pool.Exec(h.t.Context(), sql, args...); err != nil {
		h.t.Fatal(err)
	}
}

// addJob adds the next job, whose id is its number. Each started task has failed once and then succeeded.
func (h history) addJob(number int64, started, pending int) {
	h.t.Helper()
	h.exec(`WITH job AS (
	INSERT INTO jobs (project, location, id, uid, owner, create_time, priority, queue, labels, demand, spec)
	VALUES ('p', 'l', $1, $1, '', now(), 0, '', '{}', '{}', '') RETURNING number
) INSERT INTO job_states (job, state, held, next_task, succeeded, pending, update_time) SELECT number, 'RUNNING', false, $2, $2, $3, now() FROM job`,
		fmt.Sprint(number), started, pending)
	h.exec(`INSERT INTO attempts (job, task, number, retry, state, node, zone, node_index, barrier, stopping, assign_time)
SELECT $1, task, n, n, (ARRAY['PENDING', 'SUCCEEDED'])[n + 1], 'node', '', 0, -1, '', now()
FROM generate_series(0, $2 - 1) task, generate_series(0, 1) n`, number, started)
}

// addSteps gives a task steps that start in pairs at the same time, in the reverse order of their ids.
// It returns them in the order in which they are to be listed.
func (h history) addSteps(job int64, task, count int) (listed []string) {
	h.t.Helper()
	for i := range count {
		id := fmt.Sprint(9-i/2, ".", i%2)
		record := fmt.Sprintf(`{"task": %d, "id": %q, "startTime": "2027-01-01T00:00:0%d.123456789Z"}`, task, id, i/2)
		h.exec(`INSERT INTO steps (job, task, attempt, id, seq, record) VALUES ($1, $2, 1, $3, 0, $4)`, job, task, id, record)
		listed = append(listed, fmt.Sprintf("step %d/%s", task, id))
	}
	return listed
}

// transcript notes what a visitor is given, and checks the limits of each batch.
type transcript struct {
	history
	limits   recordLimits
	lines    []string
	nextTask int
	onBatch  func(kind string)
}

func (v *transcript) sawBatch(kind string, size, limit int) {
	if size > limit {
		v.t.Errorf("a batch has %d %s, and the limit is %d", size, kind, limit)
	}
	if v.onBatch != nil {
		v.onBatch(kind)
	}
}

func (v *transcript) Tasks(batch TaskBatch) error {
	if batch.From != v.nextTask {
		v.t.Errorf("a batch begins at task %d, but the last one ended at %d", batch.From, v.nextTask)
	}
	v.nextTask = batch.To
	for _, a := range batch.Attempts {
		v.lines = append(v.lines, fmt.Sprintf("attempt %d/%d", a.Task, a.Number))
	}
	v.sawBatch("tasks", len(batch.Attempts), v.limits.batchTasks)
	return nil
}

func (v *transcript) Steps(steps []model.JobStep) error {
	for _, s := range steps {
		v.lines = append(v.lines, fmt.Sprintf("step %d/%s", s.Task, s.ID))
	}
	v.sawBatch("steps", len(steps), v.limits.batchSteps)
	return nil
}

func (v *transcript) EndJob(job *Job, _ map[int64]record.Result) error {
	v.lines = append(v.lines, fmt.Sprintf("job %d has %d tasks", job.Number, v.nextTask))
	v.nextTask = 0
	return nil
}

func (v *transcript) readAllPages() error {
	reader := recordReader{store: v.Store, query: RecordQuery{Project: AnyScope, Steps: true}, visitor: v, recordLimits: v.limits}
	for {
		next, err := reader.visitPage(v.t.Context())
		if next == 0 {
			return err
		}
		reader.query.After = next
	}
}

func TestRecordsAreTheSameWhereverBatchesEnd(t *testing.T) {
	h := newHistory(t)
	random := rand.New(rand.NewPCG(1, 2))
	var want []string
	for i, started := range []int{0, 1, 1, 1, 2, 3, 4, 0, 6, 7, 1, 12} {
		number := int64(i + 1)
		pending := 1 + random.IntN(3)
		h.addJob(number, started, pending)
		for task := range started {
			want = append(want, fmt.Sprintf("attempt %d/1", task))
		}
		for task := range started {
			want = append(want, h.addSteps(number, task, random.IntN(3)*random.IntN(4))...)
		}
		want = append(want, fmt.Sprintf("job %d has %d tasks", number, started+pending))
	}
	for _, limits := range []recordLimits{{1, 1, 1, 1}, {12, 2, 3, 2}, {5, 4, 6, 3}, {11, 3, 12, 100}, {100, 100, 100, 5}, {100, 100, 100, 500}} {
		v := &transcript{history: h, limits: limits}
		if err := v.readAllPages(); err != nil || !slices.Equal(v.lines, want) {
			t.Errorf("with %+v: %v\n got %q\nwant %q", limits, err, v.lines, want)
		}
	}
}

var smallBatches = recordLimits{pageJobs: 10, batchJobs: 10, batchTasks: 2, batchSteps: 2}

func TestAVisitorOfRecordsHoldsNoConnection(t *testing.T) {
	h := newHistory(t)
	h.stopWatching() // which would take a connection now and then
	h.addJob(1, 5, 0)
	h.addSteps(1, 3, 5)
	v := &transcript{history: h, limits: smallBatches, onBatch: func(kind string) {
		if held := h.pool.Stat().AcquiredConns(); held > 0 {
			t.Errorf("%d connections are held while %s are visited", held, kind)
		}
	}}
	if err := v.readAllPages(); err != nil || len(v.lines) != 11 {
		t.Errorf("got %q and %v", v.lines, err)
	}
}

func TestAJobThatIsDeletedMidwayFailsTheListing(t *testing.T) {
	for _, during := range []string{"tasks", "steps"} {
		h := newHistory(t)
		h.addJob(1, 5, 0)
		h.addSteps(1, 0, 5)
		v := &transcript{history: h, limits: smallBatches, onBatch: func(kind string) {
			if kind == during {
				h.exec(`UPDATE jobs SET deleted = true; DELETE FROM attempts; DELETE FROM steps`)
			}
		}}
		if refusal, ok := errors.AsType[*model.Error](v.readAllPages()); !ok || refusal.Kind != model.Unavailable {
			t.Errorf("a job that was deleted during its %s gave %q and %v", during, v.lines, refusal)
		}
	}
}

func TestTasksThatStartDuringAListingAreListed(t *testing.T) {
	h := newHistory(t)
	h.addJob(1, 5, 0)
	h.exec(`UPDATE job_states SET next_task = 3, succeeded = 3, pending = 2`)
	v := &transcript{history: h, limits: smallBatches, onBatch: func(string) {
		h.exec(`UPDATE job_states SET next_task = 5, succeeded = 5, pending = 0`)
	}}
	want := []string{"attempt 0/1", "attempt 1/1", "attempt 2/1", "attempt 3/1", "attempt 4/1", "job 1 has 5 tasks"}
	if err := v.readAllPages(); err != nil || !slices.Equal(v.lines, want) {
		t.Errorf("got %q and %v", v.lines, err)
	}
}
