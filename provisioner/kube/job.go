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

// maxEvents bounds the events of one job, however many pods it goes through.
const maxEvents = 200

// job is what the loop remembers of a job that needs pods or has some.
type job struct {
	number   int64
	need     *poolapi.Need // nil if it needs none
	pool     model.Pool
	template *template
	pods     []*pod
	servedAt time.Time // when its first pod was ready

	refusal     error // why its last pod was not created
	refusedAt   time.Time
	lostInSetup int  // how many pods in a row were lost before they served
	yields      bool // its pods make way for a job of higher priority
	gang        gang
	standby     standby
	// failedPulls has the registry's answer for each image that could not be pulled afresh.
	failedPulls map[string]string

	blockers []model.Blocker // as last reported
	stall    *poolapi.Stall  // as last reported
	events   map[string]bool // the events that it has had
}

func (l *loop) jobOf(number int64) *job {
	if l.jobs[number] == nil {
		l.jobs[number] = &job{number: number, events: map[string]bool{}, failedPulls: map[string]string{}}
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
		j.need = &l.view.Needs[i]
		j.blockers = need.Blockers
		j.stall = need.Stall
		// Comparing the pointers first spares the deep comparison in most passes.
		poolChanged := j.pool.Kubernetes != pool.Kubernetes && !reflect.DeepEqual(j.pool, pool)
		if poolChanged {
			j.template = nil
			j.refusal = nil
			j.gang = gang{}
			j.standby = standby{}
		}
		j.pool = pool
	}
	for number, j := range l.jobs {
		if j.need != nil {
			continue
		}
		// If its pool has been removed, the blockers are no longer this loop's to report.
		if slices.ContainsFunc(l.view.Pools, func(p model.Pool) bool { return p.Name == j.pool.Name }) {
			l.setBlockers(j, nil)
			l.setStall(j, nil)
		}
		j.blockers = nil
		j.stall = nil
		j.standby = standby{}
		if len(j.pods) == 0 {
			delete(l.jobs, number)
		}
	}
}

// makeTemplate makes a job's template. It leaves none if the job has just been deleted.
func (l *loop) makeTemplate(j *job) error {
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
		l.addEvent(j, note)
	}
	return nil
}

// report changes what the next commit says of a job.
func (l *loop) report(j *job, change func(*poolapi.JobReport)) {
	report := l.update.Jobs[j.number]
	change(&report)
	report.Blockers = j.blockers
	report.Stall = j.stall
	l.update.Jobs[j.number] = report
}

func (l *loop) setBlockers(j *job, blockers []model.Blocker) {
	if len(blockers)+len(j.blockers) > 0 && !reflect.DeepEqual(blockers, j.blockers) {
		j.blockers = blockers
		l.report(j, func(*poolapi.JobReport) {})
	}
}

// setStall reports a job's stall, if it has changed.
func (l *loop) setStall(j *job, stall *poolapi.Stall) {
	if !reflect.DeepEqual(stall, j.stall) {
		j.stall = stall
		l.report(j, func(*poolapi.JobReport) {})
	}
}

// addEvent adds an event to a job, once.
func (l *loop) addEvent(j *job, event string) {
	if !j.events[event] && len(j.events) < maxEvents {
		j.events[event] = true
		l.report(j, func(r *poolapi.JobReport) { r.Events = append(r.Events, event) })
	}
}

// fail ends a job. Its losses and refusals are forgotten, in case it is retried.
func (l *loop) fail(j *job, failure poolapi.Failure) {
	if j.need == nil {
		return
	}
	j.need = nil
	j.lostInSetup = 0
	j.refusal = nil
	j.blockers = nil
	j.stall = nil
	j.standby = standby{}
	j.gang = gang{}
	l.report(j, func(r *poolapi.JobReport) { r.Failure = &failure })
}
