package batchapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/store"
)

// Reader turns what a caller sent into a completed job of this name.
type Reader func(model.JobName) (*jobspec.Job, error)

// CreateJob stores a job. An empty id is made up.
func (s *Service) CreateJob(ctx context.Context, caller auth.Caller, name model.JobName, requestID string, read Reader) (*jobspec.Job, error) {
	request, err := parseRequestID(requestID)
	if err != nil {
		return nil, err
	}
	sub, job, err := s.Prepare(ctx, caller, name, read)
	if err == nil {
		sub.RequestID = request
		err = s.commit(ctx, sub)
	}
	if err == nil && sub.Number != 0 {
		setStatus(job, sub.Job())
		return job, nil
	}
	// A repeat is answered as the first was, even if what it names has gone since.
	if request.Valid && checkScope(name.Project, name.Location) == nil {
		if number, found, err := s.store.JobOfRequest(ctx, name.Project, name.Location, request.UUID); err != nil {
			return nil, err
		} else if found {
			return s.replay(ctx, caller, number)
		}
	}
	if err != nil {
		return nil, err
	}
	return nil, errTaken(sub.Name)
}

// CheckFree refuses a name that a job has.
func (s *Service) CheckFree(ctx context.Context, name model.JobName) error {
	_, err := s.store.Job(ctx, name, store.Brief)
	if errors.Is(err, model.NotFound) {
		return nil
	}
	return cmp.Or(err, errTaken(name))
}

func errTaken(name model.JobName) error {
	return model.AlreadyExists.Errorf("job %s already exists; choose another id, or delete that job", name)
}

func (s *Service) replay(ctx context.Context, caller auth.Caller, number int64) (*jobspec.Job, error) {
	stored, err := s.store.JobByNumber(ctx, number, store.WithSpec)
	if errors.Is(err, model.NotFound) {
		return nil, model.AlreadyExists.Errorf("this requestId has made a job already, which was deleted since")
	} else if err != nil {
		return nil, err
	}
	return s.render(ctx, caller, stored)
}

func parseRequestID(text string) (uuid.NullUUID, error) {
	if text == "" {
		return uuid.NullUUID{}, nil
	}
	id, err := uuid.Parse(text)
	if err != nil || id == uuid.Nil {
		return uuid.NullUUID{}, model.InvalidArgument.Errorf("requestId must be a UUID that is not all zeros, not %q", text)
	}
	return uuid.NullUUID{UUID: id, Valid: true}, nil
}

// Prepare does all of a submission but store it.
func (s *Service) Prepare(ctx context.Context, caller auth.Caller, name model.JobName, read Reader) (*store.Submission, *jobspec.Job, error) {
	name.ID = cmp.Or(name.ID, "job-"+uuid.NewString())
	if err := cmp.Or(checkScope(name.Project, name.Location), jobspec.CheckID("jobId", name.ID)); err != nil {
		return nil, nil, err
	}
	job, err := read(name)
	if err == nil {
		err = s.engine.Refresh(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	sub := &store.Submission{
		Name: name, UID: newUID(name.ID), Owner: caller.User, Grantor: caller.Grantor, CreateTime: time.Now().UTC().Truncate(time.Microsecond),
		Labels: labelsOf(job), Demand: job.Demand(),
	}
	if err := cmp.Or(s.route(sub), s.resolveDependencies(ctx, caller, sub)); err != nil {
		return nil, nil, err
	}
	if err := s.confine(caller, sub, job); err != nil {
		return nil, nil, err
	}
	sub.Notes = s.notes(job, &sub.Demand)
	if sub.Spec, err = proto.Marshal(job.Batch); err == nil && !job.Extras.IsZero() {
		sub.Extras, err = json.Marshal(job.Extras)
	}
	return sub, job, err
}

// newUID has the form of Google's: 38 characters, the id first and a 0 last.
func newUID(id string) string {
	const length, mostOfID = 38, 20
	return (strings.TrimRight(id[:min(len(id), mostOfID)], "-") + "-" + uuid.NewString())[:length-1] + "0"
}

// route chooses the job's queue and pool.
func (s *Service) route(sub *store.Submission) error {
	config, d := s.engine.Config(), &sub.Demand
	d.Queue = cmp.Or(d.Queue, clusterfile.DefaultQueue(*config))
	if !slices.ContainsFunc(config.Queues, func(q model.Queue) bool { return q.Name == d.Queue }) {
		return model.InvalidArgument.Errorf("candor.queue: there is no queue %q; `candor queues` lists them", d.Queue)
	}
	for _, pool := range config.Pools {
		if slices.Contains(pool.Locations, sub.Name.Location) {
			if d.Pool, d.InPods = pool.Name, pool.Kubernetes != nil; d.InPods {
				d.TasksPerNode = cmp.Or(d.TasksPerNode, 1)
			}
			d.TasksPerNode = cmp.Or(d.TasksPerNode, jobspec.GoogleTasksPerVM)
		}
	}
	return nil
}

// confine holds a non-admin's job to its project's rules.
func (s *Service) confine(caller auth.Caller, sub *store.Submission, job *jobspec.Job) error {
	if caller.Trusted {
		return nil
	}
	d, project := &sub.Demand, s.engine.Config().Project(sub.Name.Project)
	d.Confined = true
	switch {
	case d.Pool == "":
		d.Features = append(d.Features, model.FeatureUsers)
		slices.Sort(d.Features)
	case !d.InPods:
		d.NoAccount = !model.Covers(project.Allow.ServiceAccounts, trust.DefaultAccount)
	}
	needs, err := trust.Check(job.Batch, d, project)
	d.Needs = needs
	return err
}

func (s *Service) resolveDependencies(ctx context.Context, caller auth.Caller, sub *store.Submission) error {
	for i := range sub.Demand.After {
		d, field := &sub.Demand.After[i], "candor.after"
		if d.Fatal {
			field = "dependencies"
		}
		other, err := s.findJob(ctx, sub.Name, d.Job)
		switch unknown := errors.Is(err, model.NotFound) || err == nil && !caller.Sees(other.Name.Project); {
		case unknown && (d.Job == sub.Name.ID || d.Job == sub.Name.String()):
			return model.InvalidArgument.Errorf("%s: the job would wait for itself, which is a cycle", field)
		case unknown:
			return model.InvalidArgument.Errorf("%s: there is no job %s; submit it before the jobs that wait for it", field, d.Job)
		case err != nil:
			return err
		}
		d.Number = other.Number
	}
	return nil
}

// findJob takes an id beside another job, a full name or a number.
func (s *Service) findJob(ctx context.Context, beside model.JobName, reference string) (*store.Job, error) {
	if number, err := strconv.ParseInt(reference, 10, 64); err == nil {
		return s.store.JobByNumber(ctx, number, store.Brief)
	}
	name := model.JobName{Project: beside.Project, Location: beside.Location, ID: reference}
	if parts := strings.Split(reference, "/"); len(parts) == 6 {
		name = model.JobName{Project: parts[1], Location: parts[3], ID: parts[5]}
	}
	return s.store.Job(ctx, name, store.Brief)
}

func labelsOf(job *jobspec.Job) (labels []store.Label) {
	add := func(scope store.LabelScope, from map[string]string) {
		for key, value := range from {
			labels = append(labels, store.Label{Scope: scope, Key: key, Value: value})
		}
	}
	add(store.JobLabel, job.Batch.GetLabels())
	add(store.AllocationLabel, job.Batch.GetAllocationPolicy().GetLabels())
	for _, r := range job.Batch.GetTaskGroups()[0].GetTaskSpec().GetRunnables() {
		add(store.RunnableLabel, r.GetLabels())
	}
	return labels
}

// notes tell the user what will not be as the file says.
func (s *Service) notes(job *jobspec.Job, d *model.Demand) (notes []string) {
	fields, where := job.NotApplied(), "own nodes"
	if d.InPods {
		fields, where = job.NotAppliedInPods(), "pool "+d.Pool
	} else if d.Pool != "" {
		fields, where = job.NotAppliedOnVMs(), "pool "+d.Pool
	}
	if len(fields) > 0 {
		notes = append(notes, fmt.Sprintf("These fields are kept but not applied on %s: %s.", where, strings.Join(fields, ", ")))
	}
	for _, n := range d.Notify {
		note := fmt.Sprintf("The notifications for %s are not applied until an admin maps that topic in the cluster file.", n.Topic)
		if s.engine.Config().Topic(n.Topic) == nil && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	if policy := job.Batch.GetAllocationPolicy(); d.NoAccount && policy.GetServiceAccount() == nil {
		notes = append(notes, `The job names no service account, and its VMs do not get the default one: its project's allow.serviceAccounts lacks "default".`)
	}
	if d.SkipQuota {
		notes = append(notes, "The quota check is skipped, as the label "+model.SkipQuotaLabel+" asks. Hard quotas and the queue's limits still hold.")
	}
	return notes
}
