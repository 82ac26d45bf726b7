package provisioner

import (
	"cmp"
	"reflect"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// maxEvents bounds what one job is told, however many machines it goes through.
const maxEvents = 200

// report changes what the next commit says of a job.
func (l *loop) report(j *job, change func(*poolapi.JobReport)) {
	if l.update.Jobs == nil {
		l.update.Jobs = map[int64]poolapi.JobReport{}
	}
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
func (l *loop) tell(j *job, event string) { l.tellAbout(j, event, event) }

// tellAbout adds an event to a job, unless it has had one on the subject.
func (l *loop) tellAbout(j *job, subject, event string) {
	if event != "" && !j.told[subject] && len(j.told) < maxEvents {
		j.told[subject] = true
		l.report(j, func(r *poolapi.JobReport) { r.Events = append(r.Events, event) })
	}
}

// fail ends a job. What counted against it is dropped, in case it is retried.
func (l *loop) fail(j *job, failure poolapi.Failure, event string) {
	if j.need == nil {
		return
	}
	j.need, j.strikes, j.refused, j.blockers = nil, 0, nil, nil
	l.report(j, func(r *poolapi.JobReport) { r.Events, r.Failure = append(r.Events, event), &failure })
}

func (l *loop) failRefused(j *job, zone string, refusal *Refusal) {
	outcome := model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseSetupFailed, Detail: refusal.Message}
	l.fail(j, poolapi.Failure{Zone: zone, Outcome: outcome}, cmp.Or(refusal.LastEvent, refusal.Message))
}
