package state_test

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// database keeps what a Machine commits, as package store would.
type database struct {
	config        model.ClusterConfig
	admins        record.Admins
	jobs          []*record.Job // A job's number is its index plus one.
	deleted       map[int64]bool
	attempts      map[taskID][]record.Attempt
	nodes         map[string]record.Node
	operations    []record.Operation
	logs          []state.Log
	notifications []state.Notification
}

type taskID struct {
	job  int64
	task int
}

func newDatabase() *database {
	queue := model.Queue{Name: model.DefaultQueue, Default: true, State: model.QueueUp, Weight: 1}
	return &database{
		config:   model.ClusterConfig{Queues: []model.Queue{queue}},
		deleted:  map[int64]bool{},
		attempts: map[taskID][]record.Attempt{},
		nodes:    map[string]record.Node{},
	}
}

func (db *database) commit(c state.Changes, now time.Time) {
	for _, r := range c.Reopened {
		db.reopen(r, now)
	}
	for _, changed := range c.Demands {
		db.jobs[changed.Job-1].Demand = changed.Demand
	}
	for _, a := range c.Attempts {
		id := taskID{a.Job, a.Task}
		if a.Number == len(db.attempts[id]) {
			db.attempts[id] = append(db.attempts[id], a)
		}
		db.attempts[id][a.Number] = a
	}
	for _, e := range c.Events {
		db.jobs[e.Job-1].Events = append(db.jobs[e.Job-1].Events, e.Event)
	}
	for _, j := range c.Jobs {
		db.saveJob(j)
	}
	db.operations = append(db.operations, c.Operations...)
	for i, op := range db.operations {
		if op.EndTime.IsZero() && slices.Contains(c.EndedOperations, op.Job) {
			db.operations[i].EndTime = now
		}
	}
	for _, job := range c.DeletedJobs {
		db.deleted[job] = true
	}
	for _, name := range c.RemovedNodes {
		delete(db.nodes, name)
	}
	for _, n := range c.Nodes {
		db.nodes[n.Name] = n
	}
	if c.Config != nil {
		db.config = *c.Config
	}
	db.logs = append(db.logs, c.Logs...)
	db.notifications = append(db.notifications, c.Notifications...)
}

func (db *database) reopen(r state.Reopened, now time.Time) {
	db.jobs[r.Job-1].Grantor = r.Grantor
	db.jobs[r.Job-1].ReopenTime = now
	for _, a := range db.latest(r.Job, append(slices.Clone(r.States), model.TaskPending)...) {
		stored := &db.history(a.Job, a.Task)[a.Number]
		stored.FalseStarts = 0
		if stored.State != model.TaskPending {
			stored.State = model.TaskPending
			stored.NextRetry = 0
		}
	}
}

func (db *database) saveJob(change state.JobChange) {
	j := db.jobs[change.Number-1]
	old := j.Progress
	j.Progress = change.Progress
	if !change.ImagesChanged {
		j.Images = old.Images
	}
	if !change.DroppedChanged {
		j.Dropped = old.Dropped
		return
	}
	for _, a := range db.latest(j.Number, model.TaskPending) {
		if j.IsDropped(a.Task) {
			db.history(a.Job, a.Task)[a.Number].State = model.TaskUnexecuted
		}
	}
}

func (db *database) read(number int64) *record.Job {
	j := *db.jobs[number-1]
	j.Waits = slices.Clone(j.Waits)
	return &j
}

func (db *database) history(job int64, task int) []record.Attempt {
	return db.attempts[taskID{job, task}]
}

// latest lists the last attempt of each of a job's tasks, if that is in one of the states.
func (db *database) latest(job int64, states ...model.TaskState) []record.Attempt {
	var found []record.Attempt
	for task := range db.jobs[job-1].NextTask {
		history := db.history(job, task)
		if len(history) > 0 && slices.Contains(states, history[len(history)-1].State) {
			found = append(found, history[len(history)-1])
		}
	}
	return found
}

// results has all that the store could read for a job.
func (db *database) results(number int64) state.Results {
	waiter := db.jobs[number-1]
	results := state.Results{Jobs: map[int64]record.Result{}}
	for _, d := range waiter.Demand.After {
		if d.Number <= int64(len(db.jobs)) {
			results.Jobs[d.Number] = db.result(db.jobs[d.Number-1])
		}
	}
	for task := range waiter.NextTask {
		if db.history(number, task) == nil && !waiter.IsDropped(task) {
			results.Skipped = append(results.Skipped, task)
		}
	}
	return results
}

func (db *database) result(j *record.Job) record.Result {
	result := record.Result{State: j.State, Started: j.Tasks.Pending+j.Tasks.Assigned == 0, EndTime: j.EndTime, Tasks: map[int]record.TaskResult{}}
	for task := range j.NextTask {
		for _, a := range db.history(j.Number, task) {
			if a.StartTime.After(result.LastStart) {
				result.LastStart = a.StartTime
			}
			wasCancelled := a.Outcome != nil && a.Outcome.Stopped == model.StopCancelled
			result.Tasks[task] = record.TaskResultOf(a.State, wasCancelled, a.StartTime)
		}
	}
	for _, task := range j.Dropped {
		result.Tasks[task] = record.TaskResult{State: model.JobCancelled}
	}
	maps.DeleteFunc(result.Tasks, func(_ int, task record.TaskResult) bool { return task.State == "" })
	return result
}

// load builds a Machine as a new term would.
func (db *database) load(now time.Time) *state.Machine {
	snapshot := state.Snapshot{Config: db.config, Admins: db.admins}
	for _, name := range slices.Sorted(maps.Keys(db.nodes)) {
		snapshot.Nodes = append(snapshot.Nodes, db.nodes[name])
	}
	m := state.New(now, lease, snapshot)
	for _, j := range db.jobs {
		if j.EndTime.IsZero() {
			open := db.latest(j.Number, model.TaskAssigned, model.TaskRunning, model.TaskPending)
			_ = m.Apply(now, state.Admit{Job: db.read(j.Number), Attempts: open, Results: db.results(j.Number)})
		}
	}
	return m
}
