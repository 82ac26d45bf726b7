package slurm

import (
	"bytes"
	"errors"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
	"github.com/candor-batch/candor/openapi/client"
)

// finishedAge is how long squeue and scontrol list a finished job that is not named, as Slurm's MinJobAge.
const finishedAge = 5 * time.Minute

// query is for live jobs alone if it is empty.
type query struct {
	refs       []ref
	endedSince time.Time
	steps      bool
}

// jobs come in the order of their numbers.
func (s *session) jobs(q query) (all []*job, err error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	params := &client.ListJobRecordsParams{Steps: &q.steps}
	if !q.endedSince.IsZero() {
		params.EndedSince = new(max(0, q.endedSince.Unix()))
	} else if q.refs == nil {
		params.EndedSince = new(s.now.Unix() + 60)
	}
	if q.refs != nil {
		params.Job = new([]int64)
		for _, r := range q.refs {
			*params.Job = append(*params.Job, r.number)
		}
		*params.Job = slices.Compact(slices.Sorted(slices.Values(*params.Job)))
	}
	for more := true; more; {
		var body []byte
		if q.refs == nil && q.endedSince.IsZero() && !q.steps {
			body, err = client.Read(s.api.ListLiveJobs(s.ctx))
		} else {
			body, err = client.Read(s.api.ListJobRecords(s.ctx, params))
		}
		page := model.JobRecords{Jobs: make([]model.JobRecord, 0, bytes.Count(body, []byte(`"created"`)))}
		if err == nil {
			err = fastjson.Unmarshal(body, &page)
		}
		if err != nil {
			return nil, s.loadFailure("jobs", err)
		}
		for i := range page.Jobs {
			all = s.split(all, &page.Jobs[i], &page.Requests[page.Jobs[i].Request])
		}
		params.PageToken, more = &page.NextPageToken, page.NextPageToken != ""
	}
	return named(all, q.refs), nil
}

// ref names a job, some elements of an array, or a step.
type ref struct {
	number  int64
	indexes []int // nil for all
	task    int   // of an element that goes by its own id, or else -1
	step    string
}

func parseRef(text string) (ref, error) {
	r := ref{task: -1}
	text, r.step, _ = strings.Cut(text, ".")
	digits, list, isElement := strings.Cut(text, "_")
	number, err := strconv.ParseUint(digits, 10, 63)
	if r.number = int64(number); err != nil || number == 0 {
		return r, errors.New("no job id")
	}
	if job, task, hasOwnID := model.ElementOf(r.number); hasOwnID {
		r.number, r.task = job, task
	} else if isElement && list != "*" {
		list, _, _ = strings.Cut(strings.Trim(list, "[]"), "%")
		r.indexes, err = indexes.Parse(list)
	}
	return r, err
}

// parseRefs also returns the first text that is none.
func parseRefs(texts []string) (refs []ref, bad string) {
	for _, text := range splitList(strings.Join(texts, ",")) {
		r, err := parseRef(text)
		if err != nil {
			return nil, text
		}
		refs = append(refs, r)
	}
	return refs, ""
}

func (r ref) isWhole() bool { return r.indexes == nil && r.task < 0 }

func (r ref) covers(j *job, task int) bool {
	_, listed := slices.BinarySearch(r.indexes, j.elements[task])
	return r.number == j.Number && (r.isWhole() || listed || r.task == task)
}

// named keeps the jobs and elements that are named, or all if none is.
func named(jobs []*job, refs []ref) (kept []*job) {
	if refs == nil {
		return jobs
	}
	byNumber := map[int64][]ref{}
	for _, r := range refs {
		byNumber[r.number] = append(byNumber[r.number], r)
	}
	for _, j := range jobs {
		own := byNumber[j.Number]
		if slices.ContainsFunc(own, ref.isWhole) {
			kept = append(kept, j)
			continue
		}
		tasks := slices.DeleteFunc(slices.Clone(j.tasks), func(task int) bool {
			return !slices.ContainsFunc(own, func(r ref) bool { return r.covers(j, task) })
		})
		if len(tasks) > 0 {
			kept = append(kept, j.part(tasks, len(tasks) > 1))
		}
	}
	return kept
}

type caller struct{ User, Role string }

func (s *session) caller() (caller, error) {
	if err := s.connect(); err != nil {
		return caller{}, err
	}
	me, err := client.Decode[caller](s.api.GetCaller(s.ctx))
	if err != nil {
		return me, s.loadFailure("jobs", err)
	}
	return me, nil
}

// owners adds the token's user where this machine's is named, so that `-u $USER` finds one's own jobs.
func (s *session) owners(users list) (list, error) {
	var all list
	for _, name := range users {
		if account, err := user.LookupId(name); err == nil {
			name = account.Username
		}
		all = append(all, name)
	}
	if local, err := user.Current(); err != nil || !slices.Contains(all, local.Username) {
		return all, nil
	}
	me, err := s.caller()
	return append(all, me.User), err
}

// account is an owner as this machine knows the name.
type account struct {
	uid, gid int64
	group    string
}

const nobody = 65534

func (s *session) account(name string) account {
	a, known := s.known[name]
	if known {
		return a
	}
	a = account{uid: nobody, gid: nobody, group: "nobody"}
	if found, err := user.Lookup(name); err == nil {
		a.uid, _ = strconv.ParseInt(found.Uid, 10, 64) // they are numbers wherever Candor runs
		a.gid, _ = strconv.ParseInt(found.Gid, 10, 64)
		if group, err := user.LookupGroupId(found.Gid); err == nil {
			a.group = group.Name
		}
	}
	s.known[name] = a
	return a
}

func (j *job) account() account { return j.session.account(j.Owner) }

// filter is the options by which squeue, sacct and scancel choose jobs.
type filter struct {
	accounts, names, partitions, users, states, reservations list
	nodes                                                    []string
}

func (f *filter) keep(jobs []*job) []*job {
	return slices.DeleteFunc(jobs, func(j *job) bool {
		onNode := f.nodes == nil || slices.ContainsFunc(j.nodes(), func(node string) bool { return slices.Contains(f.nodes, node) })
		return !onNode || !f.accounts.has(j.Project) || !f.names.has(j.name()) || !f.partitions.has(j.Queue) ||
			!f.users.has(j.Owner) || !f.states.has(j.state) || !f.reservations.has(j.Reservation)
	})
}

// readStates puts the states in their long form, and returns the first that is none.
func (f *filter) readStates() (bad string) {
	for i, name := range f.states {
		if f.states[i] = stateNamed(name); f.states[i] == "" {
			return name
		}
	}
	return ""
}
