package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// saveUseEvery is how often the fair shares are saved. A crash forgets at most this much of them.
const saveUseEvery = time.Minute

// KeepTime does what is due without anyone asking.
func (m *Machine) KeepTime(now time.Time) {
	m.setTime(now)
	for {
		first, exists := m.alarms.Min()
		if !exists || first.at.After(now) {
			break
		}
		m.ring(m.jobs[first.job])
	}
	if m.TickDue(now) {
		m.tick()
	}
}

// TickDue reports whether KeepTime will do its periodic work, which is at least once a second.
func (m *Machine) TickDue(now time.Time) bool { return !now.Before(m.nextTick) }

// NextWake is when the Machine needs a turn even if no input comes.
func (m *Machine) NextWake() time.Time {
	if m.needsPass {
		return m.now
	}
	if first, exists := m.alarms.Min(); exists && first.at.Before(m.nextTick) {
		return first.at
	}
	return m.nextTick
}

func (m *Machine) tick() {
	m.nextTick = m.now.Add(min(time.Second, m.heartbeat()))
	for _, n := range valuesByKey(m.nodes) {
		m.refreshNodeState(n)
	}
	if m.cluster.Waiting() { // Fair shares and backfill windows move with time.
		m.needsPass = true
	}
	if m.now.Sub(m.useSaved) >= saveUseEvery {
		m.saveRecentUse()
	}
}

func (m *Machine) saveRecentUse() {
	use := m.cluster.RecentUse(m.now)
	slices.SortFunc(use, func(a, b sched.RecentUse) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Level, b.Level))
	})
	m.turn.Changes.RecentUse = use
	m.useSaved = m.now
}

// alarm is the next moment at which time alone changes something for a job.
type alarm struct {
	at  time.Time
	job int64
}

func (a alarm) before(b alarm) bool {
	if a.at.Equal(b.at) {
		return a.job < b.job
	}
	return a.at.Before(b.at)
}

func (m *Machine) queueOf(j *job) model.Queue {
	if q := m.config.Queue(j.demand().Queue); q != nil {
		return *q
	}
	return model.Queue{}
}

// queueDeadline is when a job that has started nothing fails. It is zero for never.
func (m *Machine) queueDeadline(j *job) time.Time {
	limit := time.Duration(m.queueOf(j).MaxQueueDuration)
	if limit == 0 || j.NextTask > 0 && !j.wasOnlyTakenBack() {
		return time.Time{}
	}
	if begin := j.demand().BeginTime; begin.After(j.queued) {
		return begin.Add(limit)
	}
	return j.queued.Add(limit)
}

func (m *Machine) setAlarm(j *job) {
	m.clearAlarm(j)
	if j.State.Finished() {
		return
	}
	j.alarm = earliest(m.queueDeadline(j), j.deadlineAlarm())
	j.alarm = earliest(j.alarm, m.clientDeadline(j))
	if j.sched.Early {
		j.alarm = earliest(j.alarm, j.demand().BeginTime)
	}
	if j.dependencies != nil {
		j.alarm = earliest(j.alarm, j.dependencies.due)
	}
	if j.hasHopelessParts() {
		j.alarm = m.now
	}
	if !j.alarm.IsZero() {
		m.alarms.Set(alarm{at: j.alarm, job: j.Number})
	}
}

func (m *Machine) clearAlarm(j *job) {
	if !j.alarm.IsZero() {
		m.alarms.Delete(alarm{at: j.alarm, job: j.Number})
		j.alarm = time.Time{}
	}
}

func (m *Machine) ring(j *job) {
	m.checkClient(j)
	if j.State.Finished() {
		return
	}
	if deadline := m.queueDeadline(j); !deadline.IsZero() && !deadline.After(m.now) {
		m.fail(j, model.QueueLimit, explain.QueuedTooLong(m.queueOf(j)))
		return
	}
	j.sched.Early = j.demand().BeginTime.After(m.now)
	if d := j.dependencies; d != nil && !d.due.IsZero() && !d.due.After(m.now) {
		m.judge(j)
	}
	m.endIfNeverSatisfied(j)
	m.setAlarm(j)
	m.updateJob(j)
}
