package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/sandbox"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
)

// scriptFiles are where a script starts, and the files that it reads and writes.
type scriptFiles struct {
	dir string
	// Each of these may be nil. The last two may be the same file.
	input, output, errors *os.File
}

// openScriptFiles opens what the launch names for the first runnable.
func (a *Attempt) openScriptFiles() error {
	if !a.runsHere(0) {
		return nil
	}
	if err := a.chooseScriptDir(); err != nil {
		return err
	}
	launch := &a.task.Launch
	var err error
	a.files.input, err = a.openInput(launch.Input)
	if err != nil {
		return err
	}
	a.files.output, err = a.openOutput(launch.Output)
	if err != nil {
		return err
	}
	if launch.Errors == nil {
		a.files.errors = a.files.output
		return nil
	}
	a.files.errors, err = a.openOutput(launch.Errors)
	if err == nil && isSameRegularFile(a.files.output, a.files.errors) {
		a.files.errors = a.files.output
	}
	return err
}

// isSameRegularFile sees through two spellings of one name.
func isSameRegularFile(a, b *os.File) bool {
	first, firstErr := a.Stat()
	second, secondErr := b.Stat()
	return firstErr == nil && secondErr == nil && first.Mode().IsRegular() && os.SameFile(first, second)
}

func (a *Attempt) chooseScriptDir() error {
	a.files.dir = a.workspace.workDir()
	if a.task.Launch.Dir == nil {
		return nil
	}
	return a.asUser(func() error {
		dir, err := a.enterableDir(*a.task.Launch.Dir)
		if err != nil {
			return err
		}
		a.files.dir = dir
		a.extraVariables["PWD"] = dir
		return nil
	})
}

// asUser calls f with the task's view of the files, and with its user's rights to them.
func (a *Attempt) asUser(f func() error) error {
	return a.inView(func() error { return a.user.accessFiles(f) })
}

// enterableDir checks that the task's user can enter a folder. An empty name means the
// task's own folder. It must be called through asUser.
func (a *Attempt) enterableDir(dir model.Path) (string, error) {
	if dir.Name == "" {
		return a.workspace.workDir(), nil
	}
	fd, err := unix.Open(dir.Name+"/.", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", a.explainPath("enter the folder", dir, err)
	}
	return dir.Name, unix.Close(fd)
}

// explainPath says what the task's user cannot do with a path, and how to put that right.
func (a *Attempt) explainPath(action string, path model.Path, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	err = a.explainHidden(path.Name, err)
	fix := "choose another with " + path.Option
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fix = "create what is missing on that node, or " + fix
	case errors.Is(err, fs.ErrPermission) && a.task.Confinement != nil && !a.isPersons():
		fix = "give that user access, " + fix + ", or have an admin set the project's taskUser to a user who has access"
	case errors.Is(err, fs.ErrPermission):
		fix = "give that user access, or " + fix
	}
	return fmt.Errorf("user %s cannot %s %s on node %s (%w); %s", a.user.name, action, path.Name, a.node.Name, err, fix)
}

// inScriptDir makes a relative path start in the script's folder.
func (a *Attempt) inScriptDir(path model.Path) model.Path {
	if !filepath.IsAbs(path.Name) {
		path.Name = filepath.Join(a.files.dir, path.Name)
	}
	return path
}

func (a *Attempt) openInput(named *model.Path) (*os.File, error) {
	if named == nil {
		return nil, nil
	}
	path := a.inScriptDir(*named)
	file, err := a.openFile(path.Name, os.O_RDONLY)
	if err != nil {
		return nil, a.explainPath("read the input file", path, err)
	}
	return file, nil
}

// Some tools, such as submitit, make the folder for the output just after they have submitted the job.
const (
	outputFolderTimeout  = 5 * time.Second
	outputFolderInterval = 50 * time.Millisecond
)

func (a *Attempt) openOutput(named *model.Path) (*os.File, error) {
	if named == nil {
		return nil, nil
	}
	path := a.inScriptDir(*named)
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !a.task.Launch.Append {
		flags |= os.O_TRUNC
	}
	ctx, cancel := context.WithTimeout(a.ctx, outputFolderTimeout)
	defer cancel()
	for {
		file, err := a.openFile(path.Name, flags)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return nil, a.explainPath("write the file", path, err)
		}
		time.Sleep(outputFolderInterval)
	}
}

// open is os.OpenFile for a path that the job has named. It does not wait for the other end of a named pipe.
func (a *Attempt) open(path string, flags int, mode os.FileMode) (*os.File, error) {
	flags |= syscall.O_NONBLOCK | syscall.O_NOCTTY
	if a.sandbox != nil {
		return sandbox.OpenFile(path, flags, mode)
	}
	return os.OpenFile(path, flags, mode)
}

// openFile opens a file until the task's end.
func (a *Attempt) openFile(path string, flags int) (*os.File, error) {
	var file *os.File
	err := a.inViewOf(path, func() error {
		return a.user.accessFiles(func() (err error) {
			file, err = a.open(path, flags, 0o666)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	a.undo = append(a.undo, func() error {
		if err := file.Close(); err != nil { // A network file system may report a failed write only now.
			a.failForOutput(err)
		}
		return nil
	})
	return file, nil
}

// writeEndNotice says in the file of errors that the script was ended, and when.
func (a *Attempt) writeEndNotice(cause error) {
	reason, _ := errors.AsType[stopped](cause)
	notice := cmp.Or(a.task.Launch.StopNotices[model.StopReason(reason)], a.task.Launch.StopNotice)
	if _, timedOut := errors.AsType[*timeoutError](cause); timedOut {
		notice = a.task.Launch.TimeoutNotice
	}
	if notice == "" || a.files.errors == nil {
		return
	}
	now := time.Now().Format("2006-01-02T15:04:05")
	_, _ = fmt.Fprintln(a.files.errors, notice.Fill(model.TimePlaceholder, now)) // The log has the reason too.
}

// failForOutput keeps a job whose output file is incomplete from being called a success.
func (a *Attempt) failForOutput(err error) {
	detail := tasklog.Truncate(fmt.Sprintf("the job's output file is incomplete (%v)", err))
	a.log.Notice(0, "%s; the rest of the output is in this log alone", detail)
	a.fail(model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseOutputFailed, Detail: detail})
}

// copyTo also writes a stream to a file, if there is one, until that fails.
func (a *Attempt) copyTo(file *os.File, sink io.WriteCloser) io.WriteCloser {
	if file == nil {
		return sink
	}
	return &tee{WriteCloser: sink, file: a.outputTo(file), failed: a.failForOutput}
}

type tee struct {
	io.WriteCloser
	file   *outputFile // nil once a write has failed
	failed func(error)
}

// fileWriteTimeout is how long a named pipe may stay full.
const fileWriteTimeout = time.Minute

func (t *tee) Write(data []byte) (int, error) {
	if t.file != nil {
		_ = t.file.SetWriteDeadline(time.Now().Add(fileWriteTimeout)) // A regular file takes no deadline.
		if _, err := t.file.Write(data); err != nil {
			t.failed(err)
			t.file = nil
		}
	}
	return t.WriteCloser.Write(data)
}
