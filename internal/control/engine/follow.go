package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/store"
)

const (
	// followEvery is how soon a server that does not lead learns of a new leader, and of a job's news.
	followEvery = 100 * time.Millisecond
	// stallTimeout is how long a server may hold a lock without sending a statement. A leader sends one every second.
	stallTimeout     = 5 * time.Second
	checkStallsEvery = time.Second
)

// Lead is another server's time as the leader.
type Lead struct {
	store.Address
	Over context.Context // It ends when that server no longer leads.
	end  context.CancelFunc
}

// Leader is nil unless another server leads.
func (e *Engine) Leader() *Lead { return e.lead.Load() }

// follow keeps up with the leader while this engine is not it, and deposes a server that has
// stalled. It ignores errors: they mean that the database is away, which the engine and every
// request report.
func (e *Engine) follow(ctx context.Context) {
	defer e.setLeader(store.Address{})
	var marks jobMarks
	var stallsChecked time.Time
	for {
		asking, cancel := context.WithTimeout(ctx, stallTimeout)
		pause := checkStallsEvery
		var leader store.Address
		if e.Leading() {
			marks = nil
		} else {
			pause = followEvery
			leader, _ = e.Store.Leader(asking)
			_ = e.Refresh(asking)
			marks = e.pollWatchedJobs(asking, marks)
		}
		e.setLeader(leader)
		if time.Since(stallsChecked) >= checkStallsEvery {
			stallsChecked = time.Now()
			e.endStalled(asking)
		}
		cancel()
		if !sleep(ctx, pause) {
			return
		}
	}
}

// pollWatchedJobs finds the news of all watched jobs with one query, so that a waiting
// request reads the database only when its own job has changed.
func (e *Engine) pollWatchedJobs(ctx context.Context, old jobMarks) jobMarks {
	jobs := e.watchedJobs()
	if len(jobs) == 0 {
		return nil
	}
	read, err := e.Store.JobMarks(ctx, jobs)
	if err != nil {
		e.wakeAll() // Each request then finds the outage, and reports it.
		return nil
	}
	return e.notifyOfMarks(jobs, old, read)
}

func (e *Engine) endStalled(ctx context.Context) {
	deposeLeader := !e.hasLock.Load()
	if ended, _ := e.Store.EndStalled(ctx, stallTimeout, deposeLeader); ended > 0 {
		e.Logger.Warn("ended the database session of a server that had stalled")
	}
}

func (e *Engine) setLeader(address store.Address) {
	old := e.lead.Load()
	if old != nil && old.Address == address {
		return
	}
	var next *Lead
	if address.URL != "" && address != e.Address {
		next = &Lead{Address: address}
		next.Over, next.end = context.WithCancel(context.Background())
	}
	e.lead.Store(next)
	if old != nil {
		old.end()
	}
}

// Refresh reads the cluster file again, unless this engine is the one that changes it.
func (e *Engine) Refresh(ctx context.Context) error {
	if e.Leading() {
		return nil
	}
	return e.readConfig(ctx)
}
