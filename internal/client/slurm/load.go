package slurm

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// finishedAge is how long squeue and scontrol know a finished job, as Slurm's MinJobAge.
const finishedAge = 5 * time.Minute

// query selects jobs. With neither refs nor endedSince, it selects the unfinished ones.
type query struct {
	refs       []ref
	endedSince time.Time
	steps      bool
}

func (q query) isForLiveJobs() bool { return q.refs == nil && q.endedSince.IsZero() }

// params is the query for the route that reads the database.
func (q query) params(now time.Time) *client.ListJobRecordsParams {
	params := &client.ListJobRecordsParams{Steps: &q.steps}
	if q.isForLiveJobs() {
		params.EndedSince = new(now.Add(time.Minute).Unix()) // no job has ended since then
	} else if !q.endedSince.IsZero() {
		params.EndedSince = new(max(0, q.endedSince.Unix()))
	}
	if q.refs != nil {
		numbers := mapped(q.refs, func(r ref) int64 { return r.number })
		slices.Sort(numbers)
		params.Job = new(slices.Compact(numbers))
	}
	return params
}

// jobs loads the jobs of a query in the order of their numbers. It returns all of them or an error, never a part.
func (s *session) jobs(q query) ([]*job, error) {
	all, err := s.wholeJobs(q)
	return named(all, q.refs), err
}

// recentJobs is jobs without the jobs and elements that Slurm would have forgotten. Tools take
// the error for such a job as the sign that it is gone. Known says whether the first ref's id is in use.
func (s *session) recentJobs(refs []ref, steps bool) (jobs []*job, known bool, err error) {
	since := s.now.Add(-finishedAge)
	all, err := s.wholeJobs(query{refs: refs, steps: steps, endedSince: since})
	all = slices.DeleteFunc(all, func(j *job) bool { return !j.isLive() && !j.end.IsZero() && j.end.Before(since) })
	jobs = named(all, refs)
	hasOwnID := refs != nil && refs[0].task >= 0
	return jobs, len(jobs) > 0 || len(all) > 0 && !hasOwnID, err
}

// wholeJobs has all elements of the arrays of which a query names some.
func (s *session) wholeJobs(q query) (all []*job, err error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	params := q.params(s.now)
	for {
		var page model.JobRecords
		if q.isForLiveJobs() && !q.steps {
			page, err = decodeRecords(s.api.ListLiveJobs(s.ctx))
		} else {
			page, err = s.readPage(params)
		}
		if err != nil {
			return nil, s.loadFailure("jobs", err)
		}
		requests, err := decodeRequests(page.Requests)
		if err != nil {
			return nil, s.loadFailure("jobs", err)
		}
		for i := range page.Jobs {
			record := &page.Jobs[i]
			all = s.split(all, record, &requests[record.Request])
		}
		if page.NextPageToken == "" {
			return all, nil
		}
		params.PageToken = &page.NextPageToken
	}
}

// readPage asks again if an answer breaks off, as it does when a job is deleted while the
// server lists it. The next answer simply lacks that job.
func (s *session) readPage(params *client.ListJobRecordsParams) (page model.JobRecords, err error) {
	const tries = 3
	for range tries {
		page, err = decodeRecords(s.api.ListJobRecords(s.ctx, params))
		if !hasBrokenOff(err) {
			break
		}
	}
	return page, err
}

func hasBrokenOff(err error) bool {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		return refusal.Status == string(model.Unavailable)
	}
	return errors.Is(err, client.ErrIncomplete)
}

func decodeRequests(encoded []model.JobRequest) ([]jobRequest, error) {
	requests := make([]jobRequest, len(encoded))
	for i := range encoded {
		requests[i].JobRequest = &encoded[i]
		if unixUser := encoded[i].UnixUser; unixUser != "" {
			requests[i].tokenUser = encoded[i].Owner
			encoded[i].Owner = unixUser
		}
		if encoded[i].Slurm == "" {
			continue
		}
		if err := fastjson.Unmarshal([]byte(encoded[i].Slurm), &requests[i].Slurm); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

// decodeRecords is a faster client.Decode, since decoding is most of the time of a long listing.
func decodeRecords(response *http.Response, err error) (model.JobRecords, error) {
	body, err := client.Read(response, err)
	if err != nil {
		return model.JobRecords{}, err
	}
	jobs := bytes.Count(body, []byte(`"created"`)) // each record has this field
	page := model.JobRecords{Jobs: make([]model.JobRecord, 0, jobs)}
	err = fastjson.Unmarshal(body, &page)
	return page, err
}
