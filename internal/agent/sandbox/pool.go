// Package sandbox gives a job a view of the node in which it is alone. It is internal to Candor.
//
// A Sandbox is a mount namespace that all of a job's tasks on one node share. It has its own
// /tmp and /dev/shm, a /proc that shows only its user's processes, and empty folders in
// place of the node's buckets and of the agent's own folders.
//
//	pool, err := sandbox.Open(sandbox.Config{Dir: dir, Private: private, Buckets: buckets})
//	defer pool.Close()
//
//	box, err := pool.Acquire(sandbox.Spec{Job: uid, AsUser: asUser})
//	defer box.Release()     // once the task's processes have ended
//	err = box.Do(cmd.Start) // the process runs inside
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-batch/candor/internal/shared/remove"
)

const (
	// Linger is how long a sandbox waits for its job's next task.
	Linger = 10 * time.Second
	// maxIdle bounds the sandboxes that wait. The one that has waited longest goes first.
	maxIdle = 256
	// maxRemovals bounds the sandboxes whose files are being removed at once.
	maxRemovals = 4
	// maxThreads replaces Go's limit of 10,000, at which a large node would crash.
	maxThreads = 1 << 22
)

// Config is what all sandboxes of a node have in common. Its paths are absolute, and hold no links.
type Config struct {
	// Dir is made to hold a folder for each sandbox. It lies within one of Private.
	Dir string
	// Private are the agent's folders, which no job sees.
	Private []string
	// Buckets are folders that a job sees only as far as its Spec.HostPaths allow.
	Buckets []string
}

// Spec describes the sandbox that a task needs. Tasks whose specs agree share one.
type Spec struct {
	// Job tells the job from all others.
	Job string
	// Owner is the same for jobs that have the same rights to files, and may follow each other in one sandbox.
	Owner string
	// Keep lists paths that must lead to the node's files even if they lie in /tmp or /dev/shm.
	// For /tmp/a/b the job sees the node's /tmp/a, and for /tmp it sees all of the node's /tmp.
	Keep []string
	// HostPaths is the project's allow.hostPaths.
	HostPaths []string
	// Show lists folders within Config.Dir that the job sees besides its own.
	Show []string
	// AsUser calls a function with the rights to files that the job's user has.
	AsUser func(func() error) error
	// Account is added to the job's /etc/passwd, if it is set.
	Account *Account
	// Lingers says that further tasks of the job may come.
	Lingers bool
}

// Pool holds a node's sandboxes. It is safe for concurrent use.
type Pool struct {
	config Config
	// tmp and shm are where /tmp and /dev/shm lead on the node. Each is "" if the node lacks it.
	tmp, shm string
	mounts   *mountWatch
	procErr  error

	mu    sync.Mutex
	boxes map[string]*Sandbox // by key
	idle  []*Sandbox          // oldest first; the spares among them are not in boxes

	removals     sync.WaitGroup
	removing     atomic.Int32 // counts the removals
	removalSlots chan struct{}
}

// Open returns a Pool, or says why this process cannot make sandboxes.
func Open(config Config) (*Pool, error) {
	p := &Pool{config: config, boxes: map[string]*Sandbox{}, removalSlots: make(chan struct{}, maxRemovals)}
	if err := p.probe(); err != nil {
		return nil, err
	}
	p.tmp, _ = filepath.EvalSymlinks("/tmp")
	p.shm, _ = filepath.EvalSymlinks("/dev/shm")
	mounts, err := watchMounts(config)
	if err != nil {
		return nil, err
	}
	p.mounts = mounts
	debug.SetMaxThreads(maxThreads)
	return p, nil
}

// ProcessesErr says why jobs still see other users' processes, or returns nil.
func (p *Pool) ProcessesErr() error { return p.procErr }

// Acquire returns the job's sandbox, which it makes unless another of its tasks has.
func (p *Pool) Acquire(spec Spec) (*Sandbox, error) {
	spec.Keep = p.entriesToKeep(spec.Keep)
	view := fmt.Sprintf("%q%q%q%q", spec.Owner, spec.Keep, spec.HostPaths, spec.Show)
	key := view + spec.Job
	mounts, err := p.mounts.current()
	if err != nil {
		return nil, err
	}

	p.mu.Lock()
	s, found := p.boxes[key]
	if !found {
		s = p.takeSpare(view, mounts)
		if s == nil {
			s = &Sandbox{pool: p, view: view, mounts: mounts}
		}
		s.key = key
		s.spec = spec
		p.boxes[key] = s
	}
	p.leaveIdle(s)
	s.tasks++
	isShared := s.tasks > 1
	p.mu.Unlock()

	s.building.Do(func() { s.buildErr = s.build() })
	if s.buildErr != nil {
		s.Release()
		return nil, s.buildErr
	}
	if isShared {
		// A thread that has forked often waits for a core behind its child, and the next task need not wait with it.
		s.addingHelper.Do(func() { s.addHelper(Confine) })
	}
	return s, nil
}

// Release ends one task's use of the sandbox. It does not wait for the sandbox to be removed.
func (s *Sandbox) Release() {
	if isFree := s.leave(); !isFree {
		return
	}
	isSpare := s.isAsNew() // This reads the disk, so it comes before the lock.
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if isSpare {
		p.keepIdle(s, s.builtAt.Add(maxSpareAge))
	} else {
		p.discard(s)
	}
}

// leave counts a task out. It reports whether the job is done with a sound sandbox, which is then the caller's alone.
func (s *Sandbox) leave() (isFree bool) {
	p := s.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	s.tasks--
	isRetired := p.boxes[s.key] != s
	switch {
	case s.tasks > 0:
	case s.buildErr != nil || isRetired:
		p.discard(s)
	case s.spec.Lingers:
		p.keepIdle(s, time.Now().Add(Linger))
	default:
		p.forget(s)
		return true
	}
	return false
}

// keepIdle lets a sandbox wait for a task until a time. The caller holds p.mu.
func (p *Pool) keepIdle(s *Sandbox, until time.Time) {
	if len(p.idle) == maxIdle {
		p.discard(p.idle[0])
	}
	p.idle = append(p.idle, s)
	s.idleUntil = until
	s.expiry = time.AfterFunc(time.Until(until), s.expire)
}

// Retire gives the job's next task a new sandbox, so that this one goes as soon as its tasks have ended.
func (s *Sandbox) Retire() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.expiry != nil {
		s.pool.discard(s)
	}
	s.pool.forget(s)
}

// forget keeps further tasks from finding a sandbox. The caller holds p.mu.
func (p *Pool) forget(s *Sandbox) {
	if p.boxes[s.key] == s {
		delete(p.boxes, s.key)
	}
}

func (s *Sandbox) expire() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	// A task may have come, and even gone again, since the timer fired.
	if s.expiry != nil && !time.Now().Before(s.idleUntil) {
		s.pool.discard(s)
	}
}

// leaveIdle takes a sandbox off the idle list, if it is there. The caller holds p.mu.
func (p *Pool) leaveIdle(s *Sandbox) {
	if s.expiry == nil {
		return
	}
	s.expiry.Stop()
	s.expiry = nil
	p.idle = slices.DeleteFunc(p.idle, func(other *Sandbox) bool { return other == s })
}

// discard forgets a sandbox that no task uses, and removes it in the background. The caller holds p.mu.
func (p *Pool) discard(s *Sandbox) {
	p.leaveIdle(s)
	p.forget(s)
	p.removing.Add(1)
	p.removals.Go(func() {
		defer p.removing.Add(-1)
		if s.Thread != nil {
			s.Stop()
		}
		p.removalSlots <- struct{}{}
		defer func() { <-p.removalSlots }()
		_ = remove.TreeAndMounts(s.dir) // Close tries again, and so does the next agent.
	})
}

// DiscardIdle begins to remove the sandboxes that wait for a task.
func (p *Pool) DiscardIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		p.discard(p.idle[0])
	}
}

// IsRemoving reports whether the files of some sandbox are being removed.
func (p *Pool) IsRemoving() bool { return p.removing.Load() > 0 }

// Close removes all sandboxes, and Config.Dir. No task may use one any more.
func (p *Pool) Close() error {
	p.DiscardIdle()
	p.removals.Wait()
	return errors.Join(p.mounts.close(), remove.TreeAndMounts(p.config.Dir))
}

// MakeDir makes a folder in Config.Dir. Only the sandboxes that show it can reach it.
func (p *Pool) MakeDir(prefix string) (string, error) {
	if err := os.MkdirAll(p.config.Dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(p.config.Dir, prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o711)
}
