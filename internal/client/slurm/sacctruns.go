package slurm

import (
	"cmp"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// requeued is the state of a run that was stopped to start again.
const requeued = "REQUEUED"

// run is the attempts of a job that have one number and ran in one queue.
type run struct {
	record  model.JobRecord
	request *jobRequest
}

type runKey struct {
	job    int64
	queue  string
	number int
}

// withEarlierRuns adds to some jobs the runs that only the records of use still have: those before
// a requeue or a retry, and those of deleted jobs. Each comes before its job's present rows.
func (s *session) withEarlierRuns(present []*job, q query) ([]*job, error) {
	shown := map[model.AttemptID]bool{}
	byNumber := map[int64]*job{}
	for _, j := range present {
		byNumber[j.Number] = j
		for _, a := range j.attempts {
			shown[model.AttemptID{Job: j.Number, Task: a.Task, Number: a.Number}] = true
		}
	}
	runs, err := s.readRuns(q, shown)
	if err != nil {
		return nil, s.loadFailure("jobs", err)
	}
	var earlier []*job
	for _, r := range runs {
		if j := byNumber[r.record.Number]; j != nil { // A job that still exists has more to show.
			r.record.Steps = j.Steps
			r.request.Slurm = j.Slurm
		}
		earlier = s.split(earlier, &r.record, r.request)
	}
	earlier = named(earlier, q.refs)
	for _, j := range earlier {
		if j.wasRequeued() {
			j.state = requeued
		}
	}
	all := slices.Concat(earlier, present)
	slices.SortStableFunc(all, func(a, b *job) int { return cmp.Compare(a.Number, b.Number) })
	return all, nil
}

// wasRequeued reports whether Candor stopped the run so that it would start again.
func (j *job) wasRequeued() bool {
	return j.state == cancelled && slices.ContainsFunc(j.attempts, func(a model.Attempt) bool { return a.State == model.TaskPending })
}

// readRuns reads the records of the jobs of a query, apart from some attempts. A job's runs are in order.
func (s *session) readRuns(q query, except map[model.AttemptID]bool) (runs []*run, err error) {
	params := &client.ListUsageRecordsParams{Job: q.params(s.now).Job}
	if !q.endedSince.IsZero() {
		params.Since = new(q.endedSince.UTC())
	}
	byKey := map[runKey]*run{}
	for {
		page, err := decodeRecords(s.api.ListUsageRecords(s.ctx, params))
		if err != nil {
			return nil, err
		}
		requests, err := decodeRequests(page.Requests)
		if err != nil {
			return nil, err
		}
		for _, record := range page.Jobs {
			request := requests[record.Request]
			for _, a := range record.Attempts {
				if except[model.AttemptID{Job: record.Number, Task: a.Task, Number: a.Number}] {
					continue
				}
				key := runKey{record.Number, request.Queue, a.Number}
				if byKey[key] == nil {
					byKey[key] = &run{model.JobRecord{Number: record.Number, ID: record.ID, Created: record.Created}, &request}
					runs = append(runs, byKey[key])
				}
				byKey[key].record.Attempts = append(byKey[key].record.Attempts, a)
			}
		}
		if page.NextPageToken == "" {
			break
		}
		params.PageToken = &page.NextPageToken
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return a.record.Attempts[0].Number - b.record.Attempts[0].Number })
	return runs, nil
}
