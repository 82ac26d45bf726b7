package candorapi

import (
	"context"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// A reading of a job's states serves for statesShare times as long as it took, and for at most
// maxStatesAge. So the reading takes about 2% of the time, however many callers ask.
const (
	statesShare  = 50
	maxStatesAge = 10 * time.Second
)

// taskStates shares each reading of a job's states among the callers who watch that job.
type taskStates struct {
	store    *store.Store
	readings *lru.Cache[int64, *statesReading]
}

type statesReading struct {
	sync.Mutex
	runs      string
	cancelled string
	version   int64
	expires   time.Time // until then it also serves for later versions of the job
}

func newTaskStates(s *store.Store) *taskStates {
	readings, _ := lru.New[int64, *statesReading](128) // fails only for a size below 1
	return &taskStates{store: s, readings: readings}
}

func (t *taskStates) get(r *rest.Request) (any, error) {
	job, err := t.store.Job(r.Context(), r.JobName(), store.Brief)
	if err != nil {
		return nil, err
	}
	reading := &statesReading{version: -1}
	if earlier, found, _ := t.readings.PeekOrAdd(job.Number, reading); found {
		reading = earlier
	}
	reading.Lock()
	defer reading.Unlock()
	mayLag := !job.State.Finished() && time.Now().Before(reading.expires)
	if reading.version < job.Version && !mayLag {
		if err := t.read(r.Context(), job.Number, reading); err != nil {
			return nil, err
		}
	}
	answer := object{"runs": reading.runs, "version": reading.version}
	if reading.cancelled != "" {
		answer["cancelled"] = reading.cancelled
	}
	return answer, nil
}

func (t *taskStates) read(ctx context.Context, job int64, into *statesReading) error {
	began := time.Now()
	var runs stateRuns
	var cancelled []int
	version, err := t.store.TaskStates(ctx, job, func(task *store.Task) {
		runs.add(task.State)
		if task.Cancelled {
			cancelled = append(cancelled, task.Index)
		}
	})
	if err != nil {
		return err
	}
	runs.endRun()
	into.runs = string(runs.text)
	into.cancelled = indexes.Fold(cancelled)
	into.version = version
	into.expires = time.Now().Add(min(statesShare*time.Since(began), maxStatesAge))
	return nil
}

// stateRuns writes each run of tasks in one state as the state's first letter and the run's length, as in S90R4P6.
type stateRuns struct {
	text   []byte
	state  model.TaskState
	length int
}

func (r *stateRuns) add(state model.TaskState) {
	if state != r.state {
		r.endRun()
		r.state = state
	}
	r.length++
}

func (r *stateRuns) endRun() {
	if r.length == 0 {
		return
	}
	r.text = append(r.text, r.state[0])
	r.text = strconv.AppendInt(r.text, int64(r.length), 10)
	r.length = 0
}
