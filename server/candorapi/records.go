package candorapi

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

// listLiveJobs answers from the engine's memory, so that polling costs the database nothing.
func (a *API) listLiveJobs(r *rest.Request) (any, error) {
	jobs, err := a.Engine.LiveJobs(r.Context())
	book := a.newBook(len(jobs))
	for i := range jobs {
		if r.Caller.Sees(jobs[i].Name.Project) {
			book.add(&jobs[i])
		}
	}
	return book.JobRecords, err
}

func (a *API) listJobRecords(r *rest.Request) (_ any, err error) {
	q := store.RecordQuery{Project: r.Caller.Narrow(store.AnyScope), Steps: r.Bool("steps")}
	for _, text := range r.Query["job"] {
		number, _ := strconv.ParseInt(text, 10, 64) // checked against the document
		q.Numbers = append(q.Numbers, number)
	}
	if r.Query.Has("endedSince") {
		q.EndedSince = time.Unix(int64(r.Int("endedSince")), 0)
	}
	pager := rest.NewPager[int64](q.Numbers, r.Query.Get("endedSince"))
	if q.After, err = pager.Place(r.Query.Get("pageToken")); err != nil {
		return nil, err
	}
	records, more, err := a.Store.Records(r.Context(), q)
	if err != nil {
		return nil, err
	}
	results, err := a.results(r.Context(), records)
	book := a.newBook(len(records))
	for i := range records {
		book.addStored(&records[i], results)
	}
	if more {
		book.NextPageToken = pager.Token(records[len(records)-1].Number)
	}
	return book.JobRecords, err
}

// results are the states of the jobs that some others wait for.
func (a *API) results(ctx context.Context, records []store.Record) (map[int64]model.JobState, error) {
	var awaited []int64
	for i := range records {
		for _, d := range records[i].Demand.After {
			awaited = append(awaited, d.Number)
		}
	}
	if awaited == nil {
		return nil, nil
	}
	return a.Store.Results(ctx, awaited)
}

// book gathers records, and their requests once each.
type book struct {
	model.JobRecords
	places map[model.JobRequest]int
	limits map[string]model.Duration // by queue
}

func (a *API) newBook(size int) *book {
	b := &book{
		JobRecords: model.JobRecords{Requests: []model.JobRequest{}, Jobs: make([]model.JobRecord, 0, size)},
		places:     map[model.JobRequest]int{}, limits: map[string]model.Duration{},
	}
	for _, q := range a.Engine.Config().Queues {
		b.limits[q.Name] = q.MaxRunDuration
	}
	return b
}

func (b *book) addStored(stored *store.Record, results map[int64]model.JobState) {
	j := engine.LiveJob{
		Number: stored.Number, Name: &stored.Name, Owner: stored.Owner, Demand: &stored.Demand, Created: stored.CreateTime.Unix(), State: stored.State,
		Held: stored.Held, Reason: model.Code(stored.Reason), Pending: stored.Tasks.Pending, NextTask: stored.NextTask, Dropped: stored.Dropped,
	}
	for _, a := range stored.Attempts {
		if a.State == model.TaskPending {
			j.Reruns = append(j.Reruns, a.Task)
		} else if a.State != model.TaskUnexecuted {
			j.Attempts = append(j.Attempts, a)
		}
	}
	for _, d := range stored.Demand.After {
		if result := results[d.Number]; stored.NextTask == 0 && !result.Finished() {
			j.Awaits = append(j.Awaits, sched.Await{Dependency: d})
		} else if stored.NextTask == 0 && !d.MetBy(result) {
			j.Awaits = append(j.Awaits, sched.Await{Dependency: d, Result: result})
		}
	}
	record := b.add(&j)
	if record.Steps = stored.Steps; !stored.EndTime.IsZero() {
		record.Ended = stored.EndTime.Unix()
	}
}

func (b *book) add(j *engine.LiveJob) *model.JobRecord {
	record := model.JobRecord{Number: j.Number, ID: j.Name.ID, Request: b.request(j), State: j.State, Held: j.Held, Created: j.Created, Reason: b.reason(j)}
	unstarted := slices.Clip(j.Reruns)
	for task := j.NextTask; task < j.Demand.TaskCount; task++ {
		if _, dropped := slices.BinarySearch(j.Dropped, task); !dropped {
			unstarted = append(unstarted, task)
		}
	}
	if j.Pending > 0 {
		record.Waiting, record.Abandoned = indexes.Fold(unstarted), indexes.Fold(j.Dropped)
	} else {
		record.Abandoned = indexes.Fold(slices.Sorted(slices.Values(slices.Concat(unstarted, j.Dropped))))
	}
	for _, a := range j.Awaits {
		record.Awaits = append(record.Awaits, model.Awaited{Job: a.Number, State: a.State, Never: a.Result != ""})
	}
	for i := range j.Attempts {
		a := &j.Attempts[i]
		if record.Attempts = append(record.Attempts, a.Attempt); a.Stopping != "" && a.Outcome == nil {
			record.Stopping = append(record.Stopping, a.Task)
		}
	}
	b.Jobs = append(b.Jobs, record)
	return &b.Jobs[len(b.Jobs)-1]
}

// reason does not wait for the engine's next review to tell of a hold.
func (b *book) reason(j *engine.LiveJob) string {
	switch limit := b.limits[j.Demand.Queue]; {
	case j.Held && j.Pending > 0:
		return explain.SlurmReason(model.Held)
	case j.Reason == model.Held:
		return ""
	case j.Reason == model.QueueLimit && limit > 0 && j.Demand.MaxRunDuration > limit:
		return explain.SlurmTimeLimit
	}
	return explain.SlurmReason(j.Reason)
}

func (b *book) request(j *engine.LiveJob) int {
	d := j.Demand
	request := model.JobRequest{
		Project: j.Name.Project, Location: j.Name.Location, Owner: j.Owner, Queue: d.Queue, Priority: d.Priority,
		TaskCount: d.TaskCount, Parallelism: d.Parallelism, Gang: d.Gang, TasksPerNode: d.TasksPerNode,
		CPUMilli: d.PerTask.CPUMilli, MemoryMiB: d.PerTask.MemoryMiB, Devices: pairs(d.PerTask.Devices),
		TimeLimit: cmp.Or(d.MaxRunDuration, b.limits[d.Queue]), BeginTime: d.BeginTime,
		NodeSelector: pairs(d.NodeSelector), ExcludeNodes: hostlist.Fold(d.ExcludeNodes), Reservation: d.Reservation, Profile: d.Profile,
	}
	if d.Slurm != nil {
		request.Slurm = *d.Slurm
	}
	if last := len(b.Requests) - 1; last >= 0 && b.Requests[last] == request { // which saves hashing it
		return last
	}
	if _, known := b.places[request]; !known {
		b.places[request], b.Requests = len(b.Requests), append(b.Requests, request)
	}
	return b.places[request]
}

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
