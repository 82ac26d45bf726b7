package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/step"
)

// A client outside the job has not inherited the script's variables, and may run on a machine with other files.

// variablesWithPrefix lists those of the script's variables, as NAME=VALUE, that begin with any of some texts.
func (a *Attempt) variablesWithPrefix(prefixes []string) []string {
	if len(prefixes) == 0 {
		return nil
	}
	return slices.DeleteFunc(a.scriptEnv(a.variables[0], func(string) {}), func(pair string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}

// adaptToNode lays the client's variables over the node's own, and replaces the paths that the node lacks.
func (s *localStep) adaptToNode() {
	a := s.attempt
	v := variables{}
	v.add(a.scriptEnv(nil, func(string) {}))
	for name := range a.task.Launch.Variables { // The client passes on those that hold for its step.
		delete(v, name)
	}
	ownPath := strings.TrimPrefix(v["PATH"], a.commandsDir+":")
	v.add(s.Env)
	v["PATH"] = joinPaths(v["PATH"], ownPath)

	a.makeTempDir(v)
	if a.checkDir(v["TMPDIR"]) != nil {
		v["TMPDIR"] = "/tmp"
	}
	if err := a.checkDir(s.Dir); err != nil && s.DirIsOptional {
		notice := fmt.Sprintf("%s cannot enter %s (%v), so the step runs in the job's own folder, which is deleted with the job", a.node.Name, s.Dir, err)
		_ = s.conn.Send(step.Message{Notice: notice}) // The client may be gone.
		s.Dir = ""
	}
	v["PWD"] = cmp.Or(s.Dir, a.workspace.workDir())
	s.Env = v.list()
}

// checkDir says in a few words why the task's user cannot enter a folder.
func (a *Attempt) checkDir(name string) error {
	err := a.asUser(func() error {
		_, err := a.enterableDir(model.Path{Name: name})
		return err
	})
	if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		return errno
	}
	return err
}

// joinPaths appends to one PATH the folders of another that it lacks.
func joinPaths(first, second string) string {
	folders := filepath.SplitList(first)
	for _, folder := range filepath.SplitList(second) {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}

// tellOfJobEnd says why the copies are being ended, if that is the end of their job. A client within the job ends with it, and needs no word.
func (s *localStep) tellOfJobEnd() {
	a := s.attempt
	if !s.FromOutside || a.ctx.Err() == nil {
		return
	}
	s.toldOfJobEnd.Do(func() {
		cause := context.Cause(a.ctx)
		reason, _ := errors.AsType[stopped](cause)
		_, timedOut := errors.AsType[*timeoutError](cause)
		end := &step.JobEnd{TimedOut: timedOut, Stopped: model.StopReason(reason)}
		_ = s.conn.Send(step.Message{JobEnd: end}) // The client may be gone.
	})
}
