package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
)

// workDir checks that the task's user can enter a folder. Without one, the task's own
// serves. It must be called through asUser.
func (a *Attempt) workDir(dir string) (string, error) {
	if dir == "" {
		return a.workspace.workDir(), nil
	}
	fd, err := unix.Open(dir+"/.", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", a.explainPath("enter the folder", dir, "--chdir", err)
	}
	return dir, unix.Close(fd)
}

// explainPath says what the task's user cannot do with a path, and how to put that right.
func (a *Attempt) explainPath(action, path, option string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	fix := "choose another with " + option
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fix = "create what is missing on that node, or " + fix
	case errors.Is(err, fs.ErrPermission) && a.task.Confinement != nil:
		fix = "give that user access, " + fix + ", or have an admin set the project's taskUser to a user who has access"
	case errors.Is(err, fs.ErrPermission):
		fix = "give that user access, or " + fix
	}
	return fmt.Errorf("user %s cannot %s %s on node %s (%w); %s", a.user.name, action, path, a.node.Name, err, fix)
}

func (a *Attempt) openBatchFiles() error {
	s, b := a.task.Slurm, a.batch
	err := a.asUser(func() (err error) {
		b.dir, err = a.workDir(s.WorkDir)
		return err
	})
	if err != nil {
		return err
	}
	b.variables["PWD"] = b.dir
	if s.Input != "" {
		path := a.batchPath(s.Input)
		if b.input, err = a.openBatchFile(path, os.O_RDONLY); err != nil {
			return a.explainPath("read the input file", path, "--input", err)
		}
	}
	if b.output, err = a.createBatchFile(s.OutputPattern(), "--output"); err != nil {
		return err
	}
	b.errors = b.output
	if s.Error != "" && s.Error != s.Output {
		b.errors, err = a.createBatchFile(s.Error, "--error")
	}
	return err
}

// batchPath fills in a pattern such as "slurm-%j.out".
func (a *Attempt) batchPath(pattern string) string {
	s := a.task.Slurm
	id := s.Variables["SLURM_JOB_ID"]
	words := model.FileWords{
		'j': id, 'J': id, 'A': strconv.FormatInt(a.task.Attempt.Job, 10), 'a': cmp.Or(s.Variables["SLURM_ARRAY_TASK_ID"], model.NoArrayIndex),
		'x': s.Name, 'u': s.Variables["SLURM_JOB_USER"], 'N': a.node.Name, 'n': "0", 't': "0", 's': model.BatchStep,
	}
	return words.File(a.batch.dir, pattern)
}

// Some tools, such as submitit, make the folder for the output just after sbatch has returned.
const (
	outputFolderTimeout  = 5 * time.Second
	outputFolderInterval = 50 * time.Millisecond
)

func (a *Attempt) createBatchFile(pattern, option string) (*os.File, error) {
	path := a.batchPath(pattern)
	mode := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !a.task.Slurm.Append {
		mode |= os.O_TRUNC
	}
	ctx, cancel := context.WithTimeout(a.ctx, outputFolderTimeout)
	defer cancel()
	for {
		file, err := a.openBatchFile(path, mode)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || ctx.Err() != nil {
			return nil, a.explainPath("write the file", path, option, err)
		}
		time.Sleep(outputFolderInterval)
	}
}

// openBatchFile does not wait for the other end of a named pipe.
func (a *Attempt) openBatchFile(path string, mode int) (file *os.File, err error) {
	err = a.asUser(func() (err error) {
		file, err = os.OpenFile(path, mode|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0o666)
		return err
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

// failForOutput keeps a job whose output file is incomplete from being called a success.
func (a *Attempt) failForOutput(err error) {
	detail := tasklog.Clean(fmt.Sprintf("the job's output file is incomplete (%v)", err))
	a.log.Notice(0, "%s; the rest of the output is in this log alone", detail)
	a.fail(model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseOutputFailed, Detail: detail})
}

// copyTo also writes a stream to a file, until that fails.
func (a *Attempt) copyTo(file *os.File, sink io.WriteCloser) io.WriteCloser {
	if file == nil {
		return sink
	}
	return &tee{WriteCloser: sink, file: file, failed: a.failForOutput}
}

type tee struct {
	io.WriteCloser
	file   *os.File
	failed func(error)
}

// fileStall is how long a named pipe may stay full.
const fileStall = time.Minute

func (t *tee) Write(data []byte) (int, error) {
	if t.file != nil {
		_ = t.file.SetWriteDeadline(time.Now().Add(fileStall)) // a regular file has none
		if _, err := t.file.Write(data); err != nil {
			t.failed(err)
			t.file = nil
		}
	}
	return t.WriteCloser.Write(data)
}
