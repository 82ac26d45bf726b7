package runner

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// workspace is a folder that holds an attempt's scripts, with an empty folder inside it
// in which they start.
type workspace struct {
	pool    *Workspaces
	key     workspaceKey
	job     string // whose files it holds
	dir     string
	writing sync.Mutex        // A step may start while a runnable does.
	texts   map[string]string // of the files, by path
	stamps  map[string]stamp  // of the files and the inner folder
	expiry  *time.Timer       // set while it is idle
}

// stamp is what changes when a task touches a file, or a folder's entries.
type stamp struct {
	inode    uint64
	mode     uint32
	uid, gid uint32
	modified syscall.Timespec
	changed  syscall.Timespec
	// attributes is the size of the names of the extended attributes, of which an access list is one.
	// A task can add one before the clock that dates changes has ticked.
	attributes int
}

func stampOf(path string) stamp {
	var s syscall.Stat_t
	_ = syscall.Lstat(path, &s) // What is gone has the zero stamp.
	attributes, _ := unix.Llistxattr(path, nil)
	attributes = max(attributes, 0) // Some file systems have none.
	return stamp{inode: s.Ino, mode: s.Mode, uid: s.Uid, gid: s.Gid, modified: s.Mtim, changed: s.Ctim, attributes: attributes}
}

func (s *workspace) workDir() string { return s.dir + "/work" }

func (s *workspace) create() error {
	if err := s.createOuterDir(); err != nil {
		return err
	}
	if err := os.Mkdir(s.workDir(), 0o700); err != nil {
		return err
	}
	return s.handOver(s.workDir())
}

func (s *workspace) createOuterDir() (err error) {
	if s.key.parent == s.pool.dir {
		if err := os.MkdirAll(s.pool.dir, 0o700); err != nil {
			return err
		}
	}
	s.dir, err = os.MkdirTemp(s.key.parent, s.key.prefix)
	if err != nil || s.key.user.credential == nil {
		return err
	}
	// The outer folder stays the agent's, so that another user can plant no link in it.
	return os.Chmod(s.dir, 0o711)
}

// passTo readies an idle workspace for a job's task. It removes the files of any
// other job, except scripts that this job has too, as the jobs of a sweep do.
//
// It checks the contents itself. A stamp misses a task that puts a file's time back within one tick of the clock.
func (s *workspace) passTo(job string, runnables []*batchpb.Runnable) error {
	if s.job == job {
		return nil
	}
	s.job = job
	left, err := os.ReadDir(s.workDir())
	if err != nil {
		return err
	}
	if len(left) > 0 {
		return syscall.ENOTEMPTY
	}
	for path, text := range s.texts {
		isOwn := func(r *batchpb.Runnable) bool { return r.GetScript().GetText() == text }
		if slices.ContainsFunc(runnables, isOwn) && hasText(path, text) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		delete(s.texts, path)
		delete(s.stamps, path)
	}
	return nil
}

func hasText(path, text string) bool {
	found, err := os.ReadFile(path)
	return err == nil && string(found) == text
}

// write makes a file for the task to read or run, unless an earlier task had the same.
func (s *workspace) write(name, text string, mode fs.FileMode) (string, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	path := s.dir + "/" + name
	if known, found := s.texts[path]; found && known == text {
		return path, nil
	}
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		s.stamps[path] = stamp{mode: 1} // No file has this stamp, so the workspace is not used again.
		return "", err
	}
	s.texts[path] = text
	return path, s.handOver(path)
}

// handOver gives a new entry to the task's user, and stamps it. It is dated
// back, as the file system's clock may not tick before the task has written.
func (s *workspace) handOver(path string) (err error) {
	if user := s.key.user; user.credential != nil {
		err = os.Chown(path, user.uid, user.gid)
	}
	past := time.Now().Add(-2 * time.Second)
	err = errors.Join(err, os.Chtimes(path, past, past))
	s.stamps[path] = stampOf(path)
	return err
}

// isUntouched reports whether the workspace holds only what the agent put there.
func (s *workspace) isUntouched() bool {
	for path, before := range s.stamps {
		if stampOf(path) != before {
			return false
		}
	}
	names, err := os.ReadDir(s.dir)
	return err == nil && len(names) == len(s.stamps)
}

// release keeps the workspace for the next task if it is untouched, and removes it otherwise.
func (s *workspace) release() error {
	if s.isUntouched() && s.pool.keep(s) {
		return nil
	}
	return remove.TreeAndMounts(s.dir)
}
