package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Sandbox is one job's view of the node.
type Sandbox struct {
	*Thread // nil until it is built
	pool    *Pool
	view    string      // is the same for all sandboxes that show the same of the node
	mounts  *nodeMounts // those that it is planned for

	// These fields change, under pool.mu, when a spare goes to another job.
	key  string
	spec Spec

	building, addingHelper sync.Once
	buildErr               error
	dir                    string
	layers                 []layer
	shmDir                 string // written under pool.mu

	builtAt    time.Time
	tmpEntries int // how many its /tmp had then
	wasCopied  atomic.Bool

	// These fields are guarded by pool.mu.
	tasks     int
	expiry    *time.Timer // set while it is idle
	idleUntil time.Time
}

// Dir is a folder for the job's files, which has the same path inside the sandbox and on the
// node. The job's user can pass through it, and cannot write to it.
func (s *Sandbox) Dir() string { return s.dir }

// TmpDir is the node's path of the job's own /tmp.
func (s *Sandbox) TmpDir() string { return s.dir + "/tmp" }

// Explain returns a better error for a path that could not be opened, if the sandbox hides it.
func (s *Sandbox) Explain(path string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, l := range slices.Backward(s.layers) {
		if !within(l.path, path) {
			continue
		}
		switch l.kind {
		case hideBucket:
			return ErrBucket
		case hidePrivate:
			return unix.EACCES
		default:
			return err
		}
	}
	return err
}

// ErrBucket is why a job cannot open a path in the folder of a bucket.
var ErrBucket = errors.New("it is in the folder of a bucket, which a job reaches only through its volumes or its project's allow.hostPaths")

func (s *Sandbox) build() error {
	p := s.pool
	s.builtAt = time.Now()
	var err error
	s.dir, err = p.MakeDir("job-")
	if err != nil {
		return err
	}
	closed, err := closedParent(p.config.Dir, s.spec.AsUser)
	if err != nil {
		return err
	}
	s.layers = s.plan(*s.mounts, closed)
	if err := s.makeHostPaths(); err != nil {
		return err
	}
	if err := s.writePasswd(); err != nil {
		return err
	}
	s.Thread, err = NewThread()
	if err != nil {
		return err
	}
	if err := s.Do(s.furnish); err != nil {
		return err
	}
	s.noteShmDir()
	entries, err := os.ReadDir(s.TmpDir())
	s.tmpEntries = len(entries)
	return err
}

// furnish runs on the sandbox's new thread.
func (s *Sandbox) furnish() error {
	unix.Umask(0)
	if err := unix.Chdir("/"); err != nil {
		return err
	}
	if err := os.Mkdir(s.TmpDir(), os.ModeSticky|0o777); err != nil {
		return err
	}
	if err := mountLayers(s.layers); err != nil {
		return err
	}
	return Confine()
}

// makeHostPaths makes the missing entries of the node's /tmp and /dev/shm that allow.hostPaths
// names. Otherwise the job would make them in its own, and lose what it writes there.
func (s *Sandbox) makeHostPaths() error {
	for _, entry := range s.pool.entriesToKeep(s.spec.HostPaths) {
		if !slices.Contains(s.layers, layer{path: entry, kind: bindIfThere, source: entry}) {
			continue
		}
		err := s.spec.AsUser(func() error { return os.Mkdir(entry, 0o700) })
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// closedParent returns the outermost folder above or at dir that the user cannot enter, or "".
// Such a folder would keep the job from its own files. Covering it takes nothing from the job.
func closedParent(dir string, asUser func(func() error) error) (closed string, err error) {
	err = asUser(func() error {
		for _, parent := range lineage(dir) {
			fd, err := unix.Open(parent+"/.", unix.O_PATH|unix.O_CLOEXEC, 0)
			if errors.Is(err, fs.ErrPermission) {
				closed = parent
				return nil
			}
			if err != nil {
				return &fs.PathError{Op: "open", Path: parent, Err: err}
			}
			_ = unix.Close(fd)
		}
		return nil
	})
	return closed, err
}

// probe tries, in a namespace that it then drops, all that making and using a sandbox takes.
func (p *Pool) probe() error {
	if os.Geteuid() != 0 {
		return errors.New("the agent is not root")
	}
	original, err := NewThread()
	if err != nil {
		return err
	}
	defer original.Stop()
	t, err := original.Copy()
	if err != nil {
		return err
	}
	defer t.Stop()
	return t.Do(func() error {
		tree, err := unix.OpenTree(unix.AT_FDCWD, "/", unix.OPEN_TREE_CLONE|unix.AT_RECURSIVE|unix.OPEN_TREE_CLOEXEC)
		if err != nil {
			return fmt.Errorf("cannot copy a mount, which takes Linux 5.2: %w", err)
		}
		_ = unix.Close(tree)
		p.procErr = probeProc()
		return layer{path: "/proc", kind: hidePrivate}.mount(nil)
	})
}
