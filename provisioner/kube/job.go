package kube

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/provisioner"
)

// maxEvents bounds what one job is told, however many pods it goes through.
const maxEvents = 200

// job is what the loop remembers of a job that needs pods or has some.
type job struct {
	number   int64
	need     *poolapi.Need // nil if it needs none
	pool     model.Pool
	template *template
	pods     []*pod
	servedAt time.Time // when its first pod was ready

	refusal   error // of its last creation
	refusedAt time.Time
	strikes   int  // pods in a row that were lost before they served
	yields    bool // its pods make way for a job of higher priority
	gang      gang
	// failedPulls has the registry's answer for each image that could not be pulled afresh.
	failedPulls map[string]string

	blockers []model.Blocker // as last reported
	told     map[string]bool
}

func (l *loop) jobOf(number int64) *job {
	if l.jobs[number] == nil {
		l.jobs[number] = &job{number: number, told: map[string]bool{}, failedPulls: map[string]string{}}
	}
	return l.jobs[number]
}

// readView ties each job to its need and pool.
func (l *loop) readView() {
	for _, j := range l.jobs {
		j.need = nil
	}
	for i, need := range l.view.Needs {
		j := l.jobOf(need.Job)
		pool := l.view.Pools[slices.IndexFunc(l.view.Pools, func(p model.Pool) bool { return p.Name == need.Demand.Pool })]
		if j.need = &l.view.Needs[i]; j.pool.Kubernetes != pool.Kubernetes && !reflect.DeepEqual(j.pool, pool) {
			j.template, j.refusal, j.gang = nil, nil, gang{}
		}
		j.pool = pool
	}
	for number, j := range l.jobs {
		if j.need != nil {
			continue
		}
		// If its pool has been removed, the blockers are no longer this loop's to report.
		if slices.ContainsFunc(l.view.Pools, func(p model.Pool) bool { return p.Name == j.pool.Name }) {
			l.block(j, nil)
		}
		if j.blockers = nil; len(j.pods) == 0 {
			delete(l.jobs, number)
		}
	}
}

// layOut makes a job's template. It leaves none if the job has just been deleted.
func (l *loop) layOut(j *job) error {
	stored, err := l.options.Store.JobSpec(l.ctx, j.number)
	if errors.Is(err, model.NotFound) {
		return nil
	}
	spec := &batchpb.Job{}
	if err == nil {
		err = proto.Unmarshal(stored, spec)
	}
	if err != nil {
		return fmt.Errorf("read job %d: %w", j.number, err)
	}
	j.template = newTemplate(provisioner.Job{Need: *j.need, Pool: j.pool, Spec: spec}, l.options, l.installation, j.failedPulls)
	for _, note := range j.template.notes {
		l.tell(j, note)
	}
	return nil
}

// report changes what the next commit says of a job.
func (l *loop) report(j *job, change func(*poolapi.JobReport)) {
	report := l.update.Jobs[j.number]
	change(&report)
	report.Blockers = j.blockers
	l.update.Jobs[j.number] = report
}

func (l *loop) block(j *job, blockers []model.Blocker) {
	if len(blockers)+len(j.blockers) > 0 && !reflect.DeepEqual(blockers, j.blockers) {
		j.blockers = blockers
		l.report(j, func(*poolapi.JobReport) {})
	}
}

// tell adds an event to a job, once.
func (l *loop) tell(j *job, event string) {
	if !j.told[event] && len(j.told) < maxEvents {
		j.told[event] = true
		l.report(j, func(r *poolapi.JobReport) { r.Events = append(r.Events, event) })
	}
}

// fail ends a job. What counted against it is dropped, in case it is retried.
func (l *loop) fail(j *job, failure poolapi.Failure) {
	if j.need != nil {
		j.need, j.strikes, j.refusal, j.blockers, j.gang = nil, 0, nil, nil, gang{}
		l.report(j, func(r *poolapi.JobReport) { r.Failure = &failure })
	}
}
