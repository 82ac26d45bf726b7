package streamapi

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/control/jobs"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/store"
)

// record puts a stream in the job's events and the audit log. A notebook makes many connections, and
// a script may run a command every second. So repeats stay out of the events, and only a command's are audited.
func (a *API) record(ctx context.Context, caller trust.Caller, job *store.Job, request stream.Request) error {
	purpose := purposeOf(request)
	key := entry{attempt: request.Attempt, user: caller.User, purpose: purpose}
	isCommand := request.Exec != nil || request.Steps
	shown := 1
	if isCommand {
		shown = commandsShown
	}
	isRepeat := a.repeats.isRepeat(key, shown, time.Now())
	if isRepeat && !isCommand {
		return nil
	}
	audit := jobs.AuditOfEntry(caller, job, request.Attempt.Task, purpose)
	err := a.Engine.Enter(ctx, state.Enter{Attempt: request.Attempt, Purpose: purpose, IsRepeat: isRepeat, Audit: audit})
	if err != nil {
		a.repeats.forget(key)
	}
	return err
}

// purposeOf leaves out a command's arguments. They may hold a secret, and all viewers of the project read its events.
func purposeOf(request stream.Request) string {
	const maxProgramBytes = 100
	switch {
	case request.Port != 0:
		return fmt.Sprint("port-forward to port ", request.Port)
	case request.Steps:
		return "steps from outside the job"
	case len(request.Exec.Args) == 0:
		return "exec of a shell"
	}
	return fmt.Sprintf("exec of %q", model.Truncate(string(request.Exec.Args[0]), maxProgramBytes))
}

const (
	// commandsShown is how many runs of one program are in the events before further ones count as repeats.
	commandsShown = 10
	// repeatInterval is how often an entry that goes on repeating is shown again.
	repeatInterval = 10 * time.Minute
	// maxRemembered bounds the entries that are known. One that is forgotten is only shown once more.
	maxRemembered = 4096
)

// entry is what makes two streams alike.
type entry struct {
	attempt       model.AttemptID
	user, purpose string
}

// repeats knows which entries have been shown lately.
type repeats struct {
	mu     sync.Mutex
	recent *simplelru.LRU[entry, *rate.Limiter]
}

// isRepeat is false for the first few entries of a kind, and then once in each repeatInterval.
func (r *repeats) isRepeat(key entry, firstFew int, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent == nil {
		r.recent, _ = simplelru.NewLRU[entry, *rate.Limiter](maxRemembered, nil) // It fails only for a size below 1.
	}
	limiter, isKnown := r.recent.Get(key)
	if !isKnown {
		limiter = rate.NewLimiter(rate.Every(repeatInterval), firstFew)
		r.recent.Add(key, limiter)
	}
	return !limiter.AllowN(now, 1)
}

func (r *repeats) forget(key entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent.Remove(key)
}
