package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// A workspace that its task left untouched waits a moment for the next
// task. Making and removing one costs several journal writes.
const (
	idleWorkspaceLife = time.Second
	maxIdleWorkspaces = 64
)

// Workspaces gives each attempt a folder of its own.
type Workspaces struct {
	dir string
	// prefix starts each workspace's name, and tells it from another supervisor's in the temporary folder.
	prefix string

	mu   sync.Mutex
	idle []*workspace

	commandsMu   sync.Mutex
	commandsDirs map[commandsKey]string
}

// workspaceKey says which tasks may follow each other in one workspace.
type workspaceKey struct {
	// job is "" in a sandbox, which decides for itself who follows. Elsewhere, several projects may have one
	// user, and what a job has started through another service, such as a container, may still hold the folder.
	job    string
	user   *User
	parent string // the folder that holds the workspace
	prefix string // the start of its name
}

// OpenWorkspaces removes what an earlier agent with this id has left. The result can be
// used even if there is an error, since leftovers do not keep tasks from running.
func OpenWorkspaces(dir, id string) (*Workspaces, error) {
	w := &Workspaces{dir: dir, prefix: "candor-task-" + id + "-", commandsDirs: map[commandsKey]string{}}
	// The folder itself stays, because it may be a disk that the operator has mounted there.
	own, err := fs.Glob(os.DirFS(dir), "candor-*")
	for _, name := range own {
		err = errors.Join(err, remove.TreeAndMounts(filepath.Join(dir, name)))
	}
	return w, errors.Join(err, removeFromTempDir(w.prefix), os.MkdirAll(dir, 0o700))
}

// removeFromTempDir removes the entries of the temporary folder whose names have a prefix.
func removeFromTempDir(prefix string) error {
	names, err := fs.Glob(os.DirFS(os.TempDir()), prefix+"*")
	for _, name := range names {
		err = errors.Join(err, remove.TreeAndMounts(filepath.Join(os.TempDir(), name)))
	}
	return err
}

// parentFor returns where the folders of a task without a sandbox go. The data folder is
// closed to other users than the agent's, so theirs are in the temporary folder.
func (w *Workspaces) parentFor(user *User) string {
	if user.credential == nil {
		return w.dir
	}
	return os.TempDir()
}

func (w *Workspaces) take(key workspaceKey, job string, runnables []*batchpb.Runnable) (*workspace, error) {
	if s := w.takeIdle(func(s *workspace) bool { return s.key == key }); s != nil {
		if s.passTo(job, runnables) == nil {
			return s, nil
		}
		_ = remove.TreeAndMounts(s.dir) // The next agent tries again.
	}
	s := &workspace{pool: w, key: key, job: job, texts: map[string]string{}, stamps: map[string]stamp{}}
	if err := s.create(); err != nil {
		return nil, errors.Join(err, remove.TreeAndMounts(s.dir))
	}
	return s, nil
}

func (w *Workspaces) takeIdle(match func(*workspace) bool) *workspace {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, s := range slices.Backward(w.idle) {
		if match(s) {
			s.expiry.Stop()
			w.idle = slices.Delete(w.idle, i, i+1)
			return s
		}
	}
	return nil
}

func (w *Workspaces) keep(s *workspace) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.idle) == maxIdleWorkspaces {
		return false
	}
	w.idle = append(w.idle, s)
	s.expiry = time.AfterFunc(idleWorkspaceLife, func() { w.removeIdle(func(other *workspace) bool { return other == s }) })
	return true
}

func (w *Workspaces) removeIdle(match func(*workspace) bool) {
	for {
		s := w.takeIdle(match)
		if s == nil {
			return
		}
		_ = remove.TreeAndMounts(s.dir) // The next agent tries again.
	}
}

// Close removes all that no attempt uses.
func (w *Workspaces) Close() {
	w.removeIdle(func(*workspace) bool { return true })
	for _, dir := range w.commandsDirs {
		_ = remove.Tree(dir) // The next agent tries again.
	}
}
