package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/agent/outputs"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/outputglob"
)

// How long outputs may take after the grace period of a task that is stopped, since others wait for its place.
const (
	outputsTimeAtOtherStop  = 10 * time.Minute
	outputsTimeAtShutdown   = 15 * time.Second
	outputsTimeAtPreemption = time.Minute
	outputsTimeAtEviction   = 5 * time.Second
)

// The pauses between two lines about a slow transfer double from the first to the longest.
const (
	firstProgressPause   = 2 * time.Second
	longestProgressPause = 5 * time.Minute
)

// attemptOutputs is what an attempt needs to store its outputs.
type attemptOutputs struct {
	patterns    []outputglob.Pattern
	upload      *outputs.Upload // nil unless the job has both a workdir and outputs
	folderUsers []folderUser
	// storing outlasts the attempt's own context, as a task that is stopped has outputs too.
	storing    context.Context
	endStoring context.CancelCauseFunc
}

// planOutputs arranges for the outputs to be stored when nothing of the task runs any more, and before its folder goes.
func (a *Attempt) planOutputs() error {
	for _, text := range a.task.Outputs {
		pattern, err := outputglob.Parse(text)
		if err != nil {
			return fmt.Errorf("the output %q %w", text, err)
		}
		a.patterns = append(a.patterns, pattern)
	}
	a.undo = append(a.undo, func() error {
		switch {
		case !a.hasBegun:
		case len(a.patterns) > 0:
			a.storeOutputs()
		default:
			a.tellOfLeftFiles()
		}
		return nil
	})
	return a.noteUpload()
}

// noteUpload keeps results that an earlier job has made, and that were uploaded again, from passing for this task's.
func (a *Attempt) noteUpload() error {
	if a.task.Workdir == "" || len(a.patterns) == 0 {
		return nil
	}
	folder, err := a.openWorkDir()
	if err != nil {
		return err
	}
	defer folder.Root.Close()
	a.upload = folder.NoteUpload(a.ctx, a.patterns, a.uploadTime)
	return context.Cause(a.ctx)
}

// limitOutputs bounds the time that outputs may take after a stop. Of several stops, the earliest bound holds.
func (a *Attempt) limitOutputs(cause error) {
	neverBegins := errors.Is(cause, stopped(model.StopUnused))
	if len(a.task.Outputs) == 0 || neverBegins {
		return
	}
	allowed := outputsTimeAtOtherStop
	_, isEvicted := errors.AsType[*evicted](cause)
	switch {
	case isEvicted:
		allowed = outputsTimeAtEviction
	case errors.Is(cause, stopped(model.StopShutdown)):
		allowed = outputsTimeAtShutdown
	case errors.Is(cause, stopped(model.StopPreempted)):
		allowed = outputsTimeAtPreemption
	case errors.Is(cause, stopped(model.StopStale)): // Its token is dead.
		a.endStoring(cause)
		return
	}
	time.AfterFunc(gracePeriod(a.task.GracePeriod, cause)+allowed, func() { a.endStoring(cause) })
}

// DropOutputs gives up the outputs of a job that is being deleted, also if they are on their way.
func (a *Attempt) DropOutputs() { a.endStoring(stopped(model.StopCancelled)) }

// storeOutputs fails the task if any of them is lost, unless it has failed already.
func (a *Attempt) storeOutputs() {
	err := a.findAndStoreOutputs()
	if err == nil {
		return
	}
	detail := tasklog.Truncate(model.OutputsNotStored + ": " + err.Error())
	a.tellOfOutputs(detail)
	if reason, isStopped := errors.AsType[stopped](err); isStopped { // The task is not at fault.
		a.fail(model.Outcome{Stopped: model.StopReason(reason)})
		return
	}
	a.fail(model.Outcome{ExitCode: model.ExitOther, Cause: model.CauseOutputFailed, Detail: detail})
}

func (a *Attempt) findAndStoreOutputs() error {
	folder, err := a.openWorkDir()
	if errors.Is(err, fs.ErrNotExist) { // The task has removed it.
		a.tellOfUnmatched(outputs.Found{Unmatched: a.task.Outputs}, outputs.List{})
		return nil
	}
	if err != nil {
		return err
	}
	defer folder.Root.Close()
	found, searchErr := folder.Find(a.storing, a.patterns)
	if len(found.Unmatched)+len(found.Unwritten) > 0 {
		var left outputs.List
		if len(found.Files) == 0 {
			left = folder.Left(a.uploadTime)
		}
		a.tellOfUnmatched(found, left)
	}
	if found.Skipped.Count > 0 {
		a.tellOfOutputs("left out of the outputs: " + found.Skipped.String())
	}

	transfer := &outputs.Transfer{
		Folder: folder,
		Server: a.node.storage.Client(a.task.Storage.Token),
		Lease:  a.node.Lease,
		Bucket: model.ProjectBucket(a.task.Storage.Project),
		Prefix: model.AttemptOutputsFolder(a.task.JobUID, a.task.Attempt.Task, a.task.Attempt.Number),
	}
	stopShowing := a.showProgress(transfer, found.Files)
	err = transfer.Run(a.storing, found.Files, &found.Lost)
	stopShowing()
	if files, bytes := transfer.Progress(); files > 0 {
		a.log.Record(a.lastRunnable(), "Task %s stored %d of its outputs, %s, in gs://%s/%s",
			a.taskID(), files, model.FormatBytes(bytes), transfer.Bucket, transfer.Prefix)
	}
	switch {
	case err != nil:
		return err
	case searchErr != nil:
		return searchErr
	case found.Lost.Count > 0:
		return errors.New(found.Lost.String())
	}
	return nil
}

// tellOfUnmatched also names what the task has written instead, which usually shows the mistake.
func (a *Attempt) tellOfUnmatched(found outputs.Found, left outputs.List) {
	var clauses []string
	if len(found.Unmatched) > 0 {
		clauses = append(clauses, "no file in the working folder matches the output "+anyOf(found.Unmatched))
	}
	if len(found.Unwritten) > 0 {
		clauses = append(clauses, "only unchanged files of the upload match the output "+anyOf(found.Unwritten)+", and those are not stored")
	}
	if left.Count > 0 {
		clauses = append(clauses, "the task has written "+left.String())
	}
	a.tellOfOutputs(strings.Join(clauses, "; "))
}

func anyOf(patterns []string) string {
	var quoted []string
	for _, pattern := range patterns {
		quoted = append(quoted, strconv.Quote(pattern))
	}
	return strings.Join(quoted, " or ")
}

// tellOfOutputs puts a clause in the task's log and among its events.
func (a *Attempt) tellOfOutputs(clause string) {
	a.log.Notice(a.lastRunnable(), "%s", clause)
	a.log.Event(a.lastRunnable(), model.EventOperationalInfo, strings.ToUpper(clause[:1])+clause[1:]+".")
}

// showProgress says in the log why a task whose program has ended is still running.
func (a *Attempt) showProgress(transfer *outputs.Transfer, files []outputs.File) (stop func()) {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for pause := firstProgressPause; ; pause = min(2*pause, longestProgressPause) {
			select {
			case <-time.After(pause):
				stored, sent := transfer.Progress()
				a.log.Notice(a.lastRunnable(), "storing the outputs: %s of %s, files %d/%d", model.FormatBytes(sent), model.FormatBytes(total), stored, len(files))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}

// tellOfLeftFiles warns a job without outputs that its files are lost. A folder that is untouched costs one system call.
func (a *Attempt) tellOfLeftFiles() {
	dir := a.workspace.workDir()
	isUntouched := a.task.Workdir == "" && stampOf(dir) == a.workspace.stamps[dir]
	if isUntouched || a.node.toldOfLeftFiles.has(a.task.JobUID) {
		return
	}
	folder, err := a.openWorkDir()
	if err != nil {
		return
	}
	defer folder.Root.Close()
	left := folder.Left(a.uploadTime)
	if left.Count == 0 || !a.node.toldOfLeftFiles.add(a.task.JobUID) {
		return
	}
	advice := "name them with --output, or in candor.outputs"
	if launch := a.task.Launch; launch.Dir != nil {
		advice = "choose a folder of the node with " + launch.Dir.Option
	}
	a.log.Notice(a.lastRunnable(), "the task's working folder is deleted now, with %v; to keep such files, %s", left, advice)
}

func (a *Attempt) openWorkDir() (outputs.Folder, error) {
	dir := a.workspace.workDir()
	// A task that has the agent's user can put a link in its folder's place, and os.OpenRoot would follow that.
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return outputs.Folder{}, fs.ErrNotExist
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return outputs.Folder{}, fmt.Errorf("open the working folder: %w", err)
	}
	return outputs.Folder{Root: root, Paths: []string{dir, containerWorkDir}, MayRead: a.mayReadOutput, Upload: a.upload}, nil
}

// recentJobs remembers the last few jobs that were added, so that an array hears a thing once from each node.
type recentJobs struct {
	mu   sync.Mutex
	uids []string
}

func (r *recentJobs) has(uid string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.uids, uid)
}

// add reports whether the job is new.
func (r *recentJobs) add(uid string) bool {
	const remembered = 256
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.uids, uid) {
		return false
	}
	r.uids = append(r.uids[max(0, len(r.uids)+1-remembered):], uid)
	return true
}
