package slurm

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// jobUpdate is what `scontrol update JobId=` asks for.
type jobUpdate struct {
	*control
	ids     []string
	request client.JobUpdate
	held    *bool // Priority=0 holds a job, and any other releases it.
}

// jobSetting is a key of that command, which may be cut to so many letters.
type jobSetting struct {
	key     string
	letters int
	read    func(u *jobUpdate, value string) error
}

var jobSettings = []jobSetting{
	{"jobid", 3, (*jobUpdate).readIDs},
	{"timelimit", 5, (*jobUpdate).readTimeLimit},
	{"priority", 2, (*jobUpdate).readPriority},
	{"nice", 2, (*jobUpdate).readNice},
	{"partition", 2, (*jobUpdate).readPartition},
	{"jobname", 4, (*jobUpdate).readName},
	{"name", 2, (*jobUpdate).readName},
	{"comment", 3, (*jobUpdate).readComment},
	{"arraytaskthrottle", 10, (*jobUpdate).readThrottle},
	{"starttime", 8, (*jobUpdate).readStartTime},
	{"eligibletime", 2, (*jobUpdate).readStartTime},
	{"dependency", 1, (*jobUpdate).readDependency},
}

// isAboutJobs reports whether a word of `scontrol update` names a job.
func isAboutJobs(word string) bool {
	key, _, _ := strings.Cut(word, "=")
	return abbreviates(key, "jobid", 3)
}

func (c *control) updateJobs(words []string) (result error) {
	u := &jobUpdate{control: c}
	if err := u.read(words); err != nil {
		return err
	}
	if !u.changesFields() && u.held == nil {
		return c.fail("No changes specified")
	}
	for _, id := range u.ids {
		refusal, err := c.changeJob(id, u.apply)
		if err != nil {
			return err
		}
		if refusal != "" {
			result = c.fail("%s for job %s", refusal, id)
		}
	}
	return result
}

func (u *jobUpdate) read(words []string) error {
	for i := 0; i < len(words); i++ {
		word := words[i]
		key, value, hasValue := strings.Cut(word, "=")
		if !hasValue && isAboutJobs(key) && i+1 < len(words) { // The id may be a word of its own.
			i++
			value = words[i]
			hasValue = true
		}
		if name := strings.TrimRight(key, "+-"); abbreviates(name, "timelimit", 5) { // TimeLimit+=5 is TimeLimit=+5.
			value = key[len(name):] + value
			key = name
		}
		at := slices.IndexFunc(jobSettings, func(s jobSetting) bool { return abbreviates(key, s.key, s.letters) })
		if at < 0 || !hasValue {
			return u.fail("Update of this parameter is not supported: %s\nRequest aborted", word)
		}
		if err := jobSettings[at].read(u, value); err != nil {
			return err
		}
	}
	return nil
}

func (u *jobUpdate) changesFields() bool { return !reflect.ValueOf(u.request).IsZero() }

func (u *jobUpdate) readIDs(value string) error {
	u.ids = splitList(value)
	if len(u.ids) == 0 {
		return u.fail("No job ID specified")
	}
	return nil
}

func (u *jobUpdate) readTimeLimit(value string) error {
	adds := strings.HasPrefix(value, "+")
	subtracts := strings.HasPrefix(value, "-")
	if adds || subtracts {
		value = value[1:]
	}
	limit, err := parseLimit(value)
	changesByNoLimit := (adds || subtracts) && strings.IndexAny(value, "0123456789") != 0
	switch {
	case err != nil || changesByNoLimit:
		return errors.New("Invalid TimeLimit value")
	case adds:
		u.request.ExtendBy = model.Duration(limit).String()
	case subtracts:
		u.request.ExtendBy = model.Duration(-limit).String()
	default:
		u.request.MaxRunDuration = model.Duration(limit).String()
	}
	return nil
}

func (u *jobUpdate) readPriority(value string) error {
	priority, err := strconv.ParseUint(value, 10, 32)
	if strings.EqualFold(value, "top") {
		priority, err = model.HighestPriority, nil
	}
	if err != nil {
		return fmt.Errorf("Invalid Priority value: %s", value)
	}
	u.held = new(priority == 0)
	if priority > 0 {
		u.request.Priority = new(int(min(priority, model.HighestPriority)))
	}
	return nil
}

func (u *jobUpdate) readNice(value string) error {
	nice, err := strconv.ParseUint(strings.TrimPrefix(value, "+"), 10, 31)
	if err != nil {
		return fmt.Errorf("Invalid Nice value: %s; it cannot be negative here, so give a Priority to move a job ahead", value)
	}
	u.request.Nice = new(int(nice))
	return nil
}

func (u *jobUpdate) readPartition(value string) error {
	names := splitList(value)
	if len(names) == 0 {
		return errors.New("Invalid partition name specified")
	}
	u.request.Queue = names[0]
	u.request.OtherQueues = names[1:]
	return nil
}

func (u *jobUpdate) readName(value string) error {
	if value == "" {
		return errors.New("Invalid JobName value: it must not be empty")
	}
	u.request.Slurm.Name = value
	return nil
}

func (u *jobUpdate) readComment(value string) error {
	u.request.Slurm.Comment = &value
	return nil
}

func (u *jobUpdate) readThrottle(value string) error {
	throttle, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return fmt.Errorf("Invalid ArrayTaskThrottle value: %s", value)
	}
	u.request.Slurm.Throttle = new(int(throttle))
	return nil
}

func (u *jobUpdate) readStartTime(value string) (err error) {
	u.request.BeginTime, err = parseMoment(value, u.now, true)
	u.request.BeginTime = u.request.BeginTime.Truncate(time.Second)
	return err
}

func (u *jobUpdate) readDependency(value string) error {
	u.request.After = &[]client.After{}
	if value == "" || value == "0" {
		return nil
	}
	if strings.Contains(strings.ToLower(value), "singleton") {
		return errors.New("Candor takes the dependency singleton only at submission")
	}
	entries, err := (&submission{session: u.session, dependency: value}).after()
	if err != nil || len(entries) == 0 {
		return err
	}
	u.request.AfterAny = strings.Contains(value, "?")
	encoded, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, u.request.After)
}

// apply is a jobChange.
func (u *jobUpdate) apply(r ref, jobs []*job) (refusal string, err error) {
	j := jobs[0]
	needsPending := u.request.Queue != "" || u.request.After != nil || !u.request.BeginTime.IsZero()
	switch {
	case j.State.Finished():
		return "Job has already finished", nil
	case !r.isWhole():
		return "Only a whole array can be updated", nil
	case needsPending && !slices.ContainsFunc(jobs, func(j *job) bool { return j.state == pending }):
		return "Job is no longer pending execution", nil
	}
	if refusal, err := u.checkPartitions(); refusal != "" || err != nil {
		return refusal, err
	}
	if request := u.requestFor(j); u.changesFields() {
		if _, err := client.Decode[struct{}](u.api.UpdateJob(u.ctx, j.Project, j.Location, j.ID, request)); err != nil {
			return "", err
		}
	}
	if u.held != nil && *u.held != j.Held {
		return u.holder(*u.held)(r, jobs)
	}
	return "", nil
}

func (u *jobUpdate) checkPartitions() (refusal string, err error) {
	if u.request.Queue == "" {
		return "", nil
	}
	all, err := u.cluster()
	if err != nil {
		return "", err
	}
	names := append([]string{u.request.Queue}, u.request.OtherQueues...)
	if slices.ContainsFunc(names, func(name string) bool { return all.partition(name) == nil }) {
		return "Invalid partition name specified", nil
	}
	return "", nil
}

// requestFor turns a throttle, which counts elements, into the job's parallelism, which counts tasks.
func (u *jobUpdate) requestFor(j *job) client.JobUpdate {
	request := u.request
	throttle := request.Slurm.Throttle
	if throttle == nil || j.elements == nil {
		return request
	}
	tasksPerElement := j.TaskCount / j.elements.Len()
	elements := min(cmp.Or(*throttle, j.elements.Len()), j.elements.Len(), max(1, maxParallelism/tasksPerElement))
	request.Parallelism = new(elements * tasksPerElement)
	if !j.isFromSbatch() {
		request.Slurm.Throttle = nil
	}
	return request
}
