package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/candor-batch/candor/internal/agent/accounts"
)

// A job's tasks share one look-up for a while, because that costs two processes. Each new
// job has its own, and so sees a change of the user's groups at once.
const (
	personLife    = time.Minute
	cachedPersons = 256
)

// people remembers whom the jobs of people's own Unix users run as.
type people struct {
	mu    sync.Mutex
	byJob *lru.Cache[string, personLookUp]
}

type personLookUp struct {
	result func() (*User, error)
	began  time.Time
}

func newPeople() *people {
	byJob, _ := lru.New[string, personLookUp](cachedPersons) // It fails only for a size below 1.
	return &people{byJob: byJob}
}

func (p *people) userOf(jobUID, name string) (*User, error) {
	p.mu.Lock()
	lookUp, found := p.byJob.Get(jobUID)
	if !found || time.Since(lookUp.began) > personLife {
		lookUp = personLookUp{result: sync.OnceValues(func() (*User, error) { return lookUpPerson(name) }), began: time.Now()}
		p.byJob.Add(jobUID, lookUp)
	}
	p.mu.Unlock()

	user, err := lookUp.result()
	if err != nil {
		p.byJob.Remove(jobUID)
		// The node had reported the user, so the task is not to blame.
		return nil, nodeFault{fmt.Errorf("the Unix user %s: %w", name, err)}
	}
	return user, nil
}

// lookUpPerson keeps a home that the agent cannot see, since root may be shut out of it on NFS.
func lookUpPerson(name string) (*User, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("only an agent that runs as root can switch users")
	}
	account, groups, err := accounts.Find(context.Background(), name)
	if err != nil {
		return nil, err
	}
	return &User{
		name: name, home: account.Home, shell: account.Shell, uid: int(account.UID), gid: int(account.GID),
		credential: &syscall.Credential{Uid: account.UID, Gid: account.GID, Groups: groups},
	}, nil
}

// isPersons reports whether the task runs as a person's own Unix user.
func (a *Attempt) isPersons() bool {
	return a.task.Confinement != nil && a.task.Confinement.UnixUser != ""
}
