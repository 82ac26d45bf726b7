package engine

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// alarm is a moment at which a job must be looked at.
type alarm struct {
	at  time.Time
	job int64
}

func (a alarm) before(b alarm) bool {
	return a.at.Before(b.at) || a.at.Equal(b.at) && a.job < b.job
}

func (t *term) queue(j *job) model.Queue {
	if at := slices.IndexFunc(t.config.Queues, func(q model.Queue) bool { return q.Name == j.place.Demand.Queue }); at >= 0 {
		return t.config.Queues[at]
	}
	return model.Queue{}
}

// queueDeadline is when a job that has started nothing fails; zero for never.
func (t *term) queueDeadline(j *job) time.Time {
	limit := time.Duration(t.queue(j).MaxQueueDuration)
	if limit == 0 || j.NextTask > 0 {
		return time.Time{}
	}
	if begin := j.place.Demand.BeginTime; begin.After(j.created) {
		return begin.Add(limit)
	}
	return j.created.Add(limit)
}

func (t *term) setAlarms(j *job) {
	t.clearAlarms(j)
	if j.alarm = t.queueDeadline(j); j.place.Early {
		j.alarm = j.place.Demand.BeginTime
	}
	if !j.alarm.IsZero() {
		t.alarms.Set(alarm{j.alarm, j.Number})
	}
}

func (t *term) clearAlarms(j *job) {
	if !j.alarm.IsZero() {
		t.alarms.Delete(alarm{j.alarm, j.Number})
		j.alarm = time.Time{}
	}
}

func (t *term) ring(j *job) {
	if deadline := t.queueDeadline(j); !deadline.IsZero() && !deadline.After(t.now) {
		t.fail(j, model.QueueLimit, explain.QueuedTooLong(t.queue(j), j.Reason))
		return
	}
	j.place.Early = false
	t.setAlarms(j)
	t.update(j)
}

// How often the fair shares are saved. A crash forgets at most this much of them.
const saveUseEvery = time.Minute

// keepTime does what is due without anyone asking.
func (t *term) keepTime() {
	for a, exists := t.alarms.Min(); exists && !a.at.After(t.now); a, exists = t.alarms.Min() {
		t.ring(t.jobs[a.job])
	}
	if t.now.Before(t.nextTick) {
		return
	}
	t.nextTick = t.now.Add(min(time.Second, t.engine.heartbeat()))
	t.admitStored() // which also finds out if the lock has gone with the connection
	t.readAdmins()
	for _, n := range t.nodes {
		t.judge(n)
	}
	t.stirred = t.stirred || t.cluster.Waiting() // shares and backfill windows move with time
	if t.now.Sub(t.useSaved) >= saveUseEvery {
		if use := t.cluster.RecentUse(t.now); len(use) > 0 {
			t.changes.SaveSetting(store.RecentUseSetting, use)
		}
		t.useSaved = t.now
	}
}

func (e *Engine) heartbeat() time.Duration { return min(e.Lease/10, 3*time.Second) }
