// Package fetch puts a job's outputs into a local folder. It writes nothing outside that folder, leaves no
// half file, and loses neither an output nor a local file that differs from it. It is internal to Candor.
package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/candor-batch/candor/internal/model"
)

// Source opens an output at an offset.
type Source func(ctx context.Context, output model.TaskOutput, offset int64) (io.ReadCloser, error)

// Options say how a Target is filled.
type Options struct {
	Source Source
	// Aside names the job's own folder for the outputs whose places are taken.
	Aside string
	// Overwrite replaces a local file or link that differs. A folder is never replaced.
	Overwrite bool
	// Durable has each file written through to the disk, for when its original is about to be removed.
	Durable bool
	// Progress is told of the bytes that are done. A negative number takes some back.
	Progress func(bytes int64)
}

// Target is a local folder. It is safe for concurrent use.
type Target struct {
	options Options
	root    *os.Root
	// naming is held from the last look at a name until a file has it.
	naming sync.Mutex
	// gitFolders says of each .git in an output's name whether it was there before the fetch.
	gitFolders sync.Map
}

// Open opens a folder, and makes it if it is missing.
func Open(dir string, options Options) (*Target, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Target{options: options, root: root}, nil
}

// Close must follow the last Put.
func (t *Target) Close() error { return t.root.Close() }

// Result says what became of an output.
type Result struct {
	// Name is where it lies in the target.
	Name string
	// Obstacle says why that is not the wanted name. It is empty if it is.
	Obstacle Obstacle
	// WasThere says that the same content had that name already, and HasReplaced that another had.
	WasThere, HasReplaced bool
}

// Obstacle is what has taken an output's place. It completes a sentence that begins with the output's name.
type Obstacle string

// The obstacles.
const (
	Differs     Obstacle = "differs from the job's file"
	IsLink      Obstacle = "is a link"
	IsNoFile    Obstacle = "is not a regular file"
	IsUnreached Obstacle = "lies behind a file, or behind a link that leaves the folder"
	IsGits      Obstacle = "lies in the .git of a local repository"
)

// CanOverwrite reports whether Options.Overwrite would remove the obstacle.
func (o Obstacle) CanOverwrite() bool { return o == Differs || o == IsLink }

// Put gives an output a name in the target. If something else has that name, the output gets it in a folder aside.
func (t *Target) Put(ctx context.Context, output model.TaskOutput, name string) (Result, error) {
	if !fs.ValidPath(name) || name == "." || strings.ContainsRune(name, 0) {
		return Result{}, errors.New("this is not the path of a file within a folder")
	}
	result, err := t.putAt(ctx, output, name, t.options.Overwrite)
	if err != nil || result.Obstacle == "" {
		return result, err
	}
	return t.putAside(ctx, output, name, result.Obstacle)
}

// putAt tries one name. It has changed nothing if the result has an obstacle.
func (t *Target) putAt(ctx context.Context, output model.TaskOutput, name string, overwrite bool) (Result, error) {
	isGits := t.isInLocalGit(name)
	old, obstacle, err := t.inspect(ctx, output, name)
	switch {
	case err != nil:
		return Result{}, err
	case obstacle == "" && old != nil && isGits:
		return Result{Name: name, WasThere: true}, nil
	case obstacle == "" && old != nil:
		return Result{Name: name, WasThere: true}, t.keepExecutable(output, name, old)
	case isGits:
		return Result{Obstacle: IsGits}, nil
	case obstacle != "" && (!overwrite || !obstacle.CanOverwrite()):
		return Result{Obstacle: obstacle}, nil
	}
	if err := t.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		if isFailureOfDisk(err) {
			return Result{}, err
		}
		return Result{Obstacle: IsUnreached}, nil
	}
	temporary, err := t.download(ctx, output, path.Dir(name), old)
	if err != nil {
		return Result{}, err
	}
	isNamed, err := t.rename(temporary, name, old)
	if !isNamed {
		t.options.Progress(-output.Size)
		return Result{Obstacle: Differs}, errors.Join(err, t.root.Remove(temporary))
	}
	return Result{Name: name, HasReplaced: old != nil}, nil
}

// rename moves a file to a name, unless that has changed hands since it held old. Another program may have
// written it, or another output, if the file system ignores letter case.
func (t *Target) rename(from, to string, old fs.FileInfo) (bool, error) {
	t.naming.Lock()
	defer t.naming.Unlock()
	now, err := t.root.Lstat(to)
	if err == nil && (old == nil || !os.SameFile(old, now)) {
		return false, nil
	}
	err = t.root.Rename(from, to)
	return err == nil, err
}

// keepExecutable lets a local copy be run if its original could be.
func (t *Target) keepExecutable(output model.TaskOutput, name string, local fs.FileInfo) error {
	if !output.Executable || local.Mode()&0o100 != 0 {
		return nil
	}
	return t.root.Chmod(name, executable(local.Mode().Perm()))
}

// executable lets those run a file who may read it.
func executable(mode fs.FileMode) fs.FileMode { return mode | mode&0o444>>2 }

// isInLocalGit reports whether a name belongs to a .git that this fetch has not made. A job's
// files there could damage the repository, and git would run a job's hooks on this machine.
func (t *Target) isInLocalGit(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if !strings.EqualFold(path.Base(name), ".git") {
			continue
		}
		// The first answer counts, since each output asks before it makes a folder.
		_, err := t.root.Lstat(name)
		if wasThere, _ := t.gitFolders.LoadOrStore(name, err == nil); wasThere.(bool) {
			return true
		}
	}
	return false
}
