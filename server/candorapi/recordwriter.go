package candorapi

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

// recordWriter writes a model.JobRecords piece by piece. Of each record it writes the attempts
// and steps first, as they arrive, and then the fields that sum them up. It is a store.RecordVisitor.
type recordWriter struct {
	out        *jsonStream
	timeLimits map[string]model.Duration // by queue
	jobs       int                       // how many records have been begun
	current    openRecord

	requests     map[model.JobRequest]int // the position of each in the page's list
	lastRequest  model.JobRequest
	lastPosition int
}

// openRecord is what is known of the job that is being written.
type openRecord struct {
	list               string // the name of the list that is open, if any
	waiting, abandoned indexes.Set
	missed             indexes.Set
	stopping           []int
}

func newRecordWriter(out *jsonStream, queues []model.Queue) *recordWriter {
	w := &recordWriter{out: out, timeLimits: map[string]model.Duration{}, requests: map[model.JobRequest]int{}}
	for i := range queues {
		w.timeLimits[queues[i].Name] = queues[i].MaxRunDuration
	}
	out.text(`{"jobs":[`)
	return w
}

// endPage writes what follows the last job.
func (w *recordWriter) endPage(nextPageToken string) {
	requests := make([]model.JobRequest, len(w.requests))
	for request, position := range w.requests {
		requests[position] = request
	}
	w.out.text(`],"requests":[`)
	for i := range requests {
		if i > 0 {
			w.out.text(",")
		}
		w.out.value(&requests[i])
	}
	w.out.text("]")
	if nextPageToken != "" {
		w.out.text(`,"nextPageToken":`)
		w.out.value(nextPageToken)
	}
	w.out.text("}")
}

// writeLive writes the whole record of a job that the engine holds.
func (w *recordWriter) writeLive(job *engine.LiveJob) error {
	for i := range job.Attempts {
		w.writeAttempt(&job.Attempts[i])
	}
	reruns := slices.Sorted(slices.Values(job.Reruns))
	w.addUnstarted(indexes.Of(reruns...), job, 0, job.Demand.TaskCount)
	return w.endRecord(job, 0)
}

// Tasks implements store.RecordVisitor.
func (w *recordWriter) Tasks(batch store.TaskBatch) error {
	var reruns indexes.Set
	next := batch.From
	for i := range batch.Attempts {
		attempt := &batch.Attempts[i]
		addSkipped(&reruns, batch.Job, next, attempt.Task)
		next = attempt.Task + 1
		switch attempt.State {
		case model.TaskPending:
			reruns.Add(attempt.Task)
		case model.TaskUnexecuted: // the job lists it as dropped
		default:
			w.writeAttempt(attempt)
		}
	}
	addSkipped(&reruns, batch.Job, next, min(batch.To, batch.Job.NextTask))
	job := asLive(batch.Job)
	w.addUnstarted(reruns, &job, batch.From, batch.To)
	return w.out.err
}

// addSkipped adds a range of tasks that have no attempt, since they were passed over for their counterparts.
func addSkipped(to *indexes.Set, job *store.Job, first, end int) {
	for task := first; task < end; task++ {
		if !job.IsDropped(task) {
			to.Add(task)
		}
	}
}

// Steps implements store.RecordVisitor.
func (w *recordWriter) Steps(steps []model.JobStep) error {
	for i := range steps {
		w.writeItem("steps", &steps[i])
	}
	return w.out.err
}

// EndJob implements store.RecordVisitor.
func (w *recordWriter) EndJob(stored *store.Job, results map[int64]record.Result) error {
	job := asLive(stored)
	job.Awaits = unmetDependencies(stored, results)
	var ended int64
	if !stored.EndTime.IsZero() {
		ended = stored.EndTime.Unix()
	}
	return w.endRecord(&job, ended)
}

// asLive puts a stored job in the engine's form, so that both routes describe jobs with the same code.
func asLive(job *store.Job) engine.LiveJob {
	return engine.LiveJob{
		Number: job.Number, Name: &job.Name, Owner: job.Owner, Demand: &job.Demand, Created: job.CreateTime.Unix(),
		State: job.State, Held: job.Held, Reason: model.Code(job.Reason), Cause: job.Cause,
		Pending: job.Tasks.Pending, NextTask: job.NextTask, Dropped: job.Dropped,
	}
}

func unmetDependencies(job *store.Job, results map[int64]record.Result) (unmet []sched.Await) {
	for _, dependency := range job.OpenDependencies(&job.Demand) {
		result := results[dependency.Number]
		verdict := result.Judge(&dependency, time.Now())
		mayStillStart := job.Tasks.Pending > 0 && job.Reason != string(model.DependencyNeverSatisfied)
		if dependency.Pairing != nil && mayStillStart { // Their counterparts may have ended better than the whole job.
			verdict.Wrong = ""
		}
		if !verdict.Met {
			unmet = append(unmet, sched.Await{Dependency: dependency, Result: verdict.Wrong})
		}
	}
	return unmet
}

// listAwaits lists each of several alternatives by itself.
func listAwaits(awaits []sched.Await) (listed []model.Awaited) {
	for _, await := range awaits {
		if await.Or != nil {
			listed = append(listed, listAwaits(await.Or)...)
			continue
		}
		awaited := model.Awaited{
			Job: await.Number, State: await.State, Never: await.Result != "", Delay: await.Delay, EachTask: await.EachTask, OfArray: await.OfArray,
		}
		if await.Part != nil && !await.EachTask {
			awaited.Element = new(await.Part.Index)
		}
		listed = append(listed, awaited)
	}
	return listed
}

func (w *recordWriter) writeAttempt(attempt *store.Attempt) {
	w.writeItem("attempts", &attempt.Attempt)
	if attempt.Stopping != "" && attempt.Outcome == nil {
		w.current.stopping = append(w.current.stopping, attempt.Task)
	}
}

// writeItem adds to a list of the current record. A list is opened by its first item, so an empty one is left out.
func (w *recordWriter) writeItem(list string, item any) {
	switch w.current.list {
	case list:
		w.out.text(",")
	case "":
		w.beginRecord()
		w.out.text(`{"` + list + `":[`)
	default:
		w.out.text(`],"` + list + `":[`)
	}
	w.current.list = list
	w.out.value(item)
}

func (w *recordWriter) beginRecord() {
	if w.jobs > 0 {
		w.out.text(",")
	}
	w.jobs++
}

// addUnstarted notes which tasks in a range wait, and which will not run. The reruns are those that have had an attempt.
func (w *recordWriter) addUnstarted(reruns indexes.Set, job *engine.LiveJob, from, to int) {
	firstDropped, _ := slices.BinarySearch(job.Dropped, from)
	endDropped, _ := slices.BinarySearch(job.Dropped, to)
	dropped := job.Dropped[firstDropped:endDropped]

	unstarted := reruns
	next := max(from, job.NextTask)
	for _, task := range dropped {
		if task >= next {
			unstarted.AddRange(next, task)
			next = task + 1
		}
	}
	unstarted.AddRange(next, to)

	abandoned := indexes.Of(dropped...)
	if job.Pending > 0 {
		w.current.waiting.AddSet(unstarted)
	} else {
		abandoned = indexes.Union(abandoned, unstarted)
	}
	w.current.abandoned.AddSet(abandoned)
	if job.Pending == 0 && job.Cause == model.CauseDeadline {
		w.current.missed.AddSet(unstarted)
	}
}

// endRecord writes the fields of the current record that are not lists of attempts or steps.
func (w *recordWriter) endRecord(job *engine.LiveJob, ended int64) error {
	whole := model.JobRecord{
		Number: job.Number, ID: job.Name.ID, Request: w.requestOf(job), State: job.State, Held: job.Held,
		Created: job.Created, Ended: ended, Reason: explain.ListedReason(job.Reason, job.Held && job.Pending > 0, job.Demand, w.timeLimits[job.Demand.Queue]),
		Waiting: w.current.waiting.String(), Abandoned: w.current.abandoned.String(), Stopping: w.current.stopping,
		Missed: w.current.missed.String(), Awaits: listAwaits(job.Awaits),
	}
	if w.current.list == "" {
		w.beginRecord()
		w.out.value(&whole)
	} else {
		w.out.text("]")
		w.out.endObject(&whole)
	}
	w.current = openRecord{}
	return w.out.err
}

// requestOf is the position of a job's request in the page's list, which has each request once.
func (w *recordWriter) requestOf(job *engine.LiveJob) int {
	d := job.Demand
	request := model.JobRequest{
		Project: job.Name.Project, Location: job.Name.Location, Owner: job.Owner, UnixUser: d.UnixUser, Queue: d.Queue, Priority: d.Priority,
		TaskCount: d.TaskCount, Parallelism: d.Parallelism, Gang: d.Gang, TasksPerNode: d.TasksPerNode,
		CPUMilli: d.PerTask.CPUMilli, MemoryMiB: d.PerTask.MemoryMiB, Defaults: d.Defaults, Devices: pairs(d.PerTask.Devices),
		TimeLimit: cmp.Or(d.MaxRunDuration, w.timeLimits[d.Queue]), BeginTime: d.BeginTime,
		NodeSelector: pairs(d.NodeSelector), ExcludeNodes: hostlist.Fold(d.ExcludeNodes), Reservation: d.Reservation, Profile: d.Profile,
		GangSize: d.GangSize, Nodes: hostlist.Fold(d.Nodes), RequiredNodes: hostlist.Fold(d.RequiredNodes), Constraint: d.Constraint,
		Exclusive: d.Exclusive, OtherQueues: strings.Join(d.OtherQueues, ","), Nice: d.Nice, Deadline: d.Deadline,
		AfterAny: d.AfterAny, CancelIfNever: d.CancelsIfNever(), Slurm: d.Slurm,
	}
	if len(w.requests) > 0 && request == w.lastRequest { // neighbours are often alike, and comparing is cheaper than hashing
		return w.lastPosition
	}
	position, known := w.requests[request]
	if !known {
		position = len(w.requests)
		w.requests[request] = position
	}
	w.lastRequest = request
	w.lastPosition = position
	return position
}

// pairs writes a map as KEY=VALUE, in order and with commas between.
func pairs[V any](m map[string]V) string {
	if len(m) == 0 {
		return ""
	}
	var all []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		all = append(all, fmt.Sprint(key, "=", m[key]))
	}
	return strings.Join(all, ",")
}
