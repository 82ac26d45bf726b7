package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-batch/candor/internal/control/quota"
	"github.com/candor-batch/candor/internal/model"
)

// readingTimeout is how long a list waits for a cloud. The survey goes on after that, so that
// a cloud which is only slow shows in the next list.
const readingTimeout = 3 * time.Second

// readingKey tells apart the surveys that the lists of quotas and of reservations need.
type readingKey struct {
	account      model.CloudAccount
	withFamilies bool
}

// reading is one survey for the lists. All who ask while it is under way share it.
type reading struct {
	pool    string
	began   time.Time
	earlier *figures // the last that could be read, if any

	done   chan struct{}
	result *figures // This and err are set once done is closed.
	err    error
}

// figures are what a survey has read. They must not be changed.
type figures struct {
	survey *Survey
	ledger *quota.Ledger
	time   time.Time
}

// startReading starts a survey, unless one is under way.
func (f *Fleet) startReading(ctx context.Context, pool model.Pool, scope Scope) *reading {
	f.readingsMu.Lock()
	defer f.readingsMu.Unlock()
	key := readingKey{pool.CloudAccount(), len(scope.Families) > 0}
	next := &reading{pool: pool.Name, began: time.Now(), done: make(chan struct{})}
	if last := f.readings[key]; last != nil {
		if !last.isDone() {
			return last
		}
		next.earlier = last.known()
	}
	f.readings[key] = next
	go func() {
		defer close(next.done)
		survey, machines, err := f.read(context.WithoutCancel(ctx), pool, scope) // The back end bounds its calls.
		next.err = err
		if err == nil {
			next.result = &figures{survey, survey.ledger(machines), next.began}
		}
	}()
	return next
}

func (r *reading) isDone() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// known returns the latest figures, or nil.
func (r *reading) known() *figures {
	if r.isDone() && r.err == nil {
		return r.result
	}
	return r.earlier
}

// await returns the survey's figures. If it fails or is late, it returns the earlier ones, with a note.
func (r *reading) await(ctx context.Context) (known *figures, notes []string) {
	ctx, cancel := context.WithDeadline(ctx, r.began.Add(readingTimeout))
	defer cancel()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	trouble := fmt.Sprintf("its cloud has not answered for %s", time.Since(r.began).Round(time.Second))
	if r.isDone() {
		if r.err == nil {
			return r.result, nil
		}
		trouble = clause(r.err.Error())
	}
	if r.earlier == nil {
		return nil, []string{trouble + "; its figures are missing"}
	}
	return r.earlier, []string{fmt.Sprintf("%s; its figures are %s old", trouble, time.Since(r.earlier.time).Round(time.Second))}
}
