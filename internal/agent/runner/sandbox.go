package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/sandbox"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/model"
)

// openSandboxes prepares to keep non-admins' jobs apart, or warns that the node cannot.
func (n *Node) openSandboxes(buckets []string) error {
	takesConfinedJobs := n.Users.Isolation() == nil
	if !takesConfinedJobs || n.Pod != nil { // A pod holds only one job.
		return nil
	}
	config := sandbox.Config{Buckets: buckets}
	for _, dir := range []string{n.WorkDir, n.VolumesDir, n.DataDir} {
		resolved, err := makeAndResolve(dir)
		if err != nil {
			return err
		}
		config.Private = append(config.Private, resolved)
	}
	if n.StorageDir != "" {
		resolved, err := filepath.EvalSymlinks(n.StorageDir)
		if err != nil {
			return err
		}
		config.Private = append(config.Private, resolved)
		config.Buckets = append(config.Buckets, resolved) // This hides it where other mounts show it too.
	}
	config.Dir = filepath.Join(config.Private[0], "candor-jobs")
	pool, err := sandbox.Open(config)
	if err != nil {
		n.warn("non-admins' jobs share the node's /tmp and /dev/shm, and see all of its processes and bucket folders (%v)", err)
		return nil
	}
	if err := pool.ProcessesErr(); err != nil {
		n.warn("non-admins' jobs see other projects' processes (%v)", err)
	}
	n.sandboxes = pool
	n.onClose(func() { _ = pool.Close() }) // The next agent tries again.
	return nil
}

// makeAndResolve makes a folder if it is missing, and returns its absolute path without links.
func makeAndResolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// needsSandbox reports whether the task runs in its job's sandbox.
func (a *Attempt) needsSandbox() bool { return a.task.Confinement != nil && a.node.sandboxes != nil }

func (a *Attempt) joinSandbox() error {
	if !a.needsSandbox() {
		return nil
	}
	if err := a.findCommands(); err != nil {
		return err
	}
	box, err := a.acquireSandbox(a.nodePathsToKeep(), a.task.TaskCount > 1)
	if err != nil {
		return err
	}
	a.sandbox = box
	a.enter = box.Do
	a.undo = append(a.undo, func() error {
		box.Release()
		return nil
	})
	return nil
}

func (a *Attempt) acquireSandbox(keep []string, lingers bool) (*sandbox.Sandbox, error) {
	confinement := a.task.Confinement
	spec := sandbox.Spec{
		Job:       a.jobKey(),
		Owner:     fmt.Sprint(confinement.Project, " ", a.user.uid, " ", a.user.gid),
		Keep:      keep,
		HostPaths: confinement.HostPaths,
		AsUser:    a.user.accessFiles,
		Account:   a.user.missingAccount(),
		Lingers:   lingers,
	}
	if a.commandsDir != "" {
		spec.Show = []string{a.commandsDir}
	}
	if a.storageDir != "" {
		spec.Show = append(spec.Show, a.storageDir)
	}
	box, err := a.node.sandboxes.Acquire(spec)
	if err != nil {
		return nil, nodeFault{fmt.Errorf("make the job's sandbox: %w", err)}
	}
	return box, nil
}

// nodePathsToKeep lists the paths by which the job, or an admin, means the node's own files.
func (a *Attempt) nodePathsToKeep() []string {
	if a.isPersons() {
		return []string{"/tmp", "/dev/shm"}
	}
	hostPaths := a.task.Confinement.HostPaths
	paths := slices.Clone(hostPaths)
	// The job's containers may mount any part of the node's /tmp, to pass files to its scripts.
	if model.Covers(hostPaths, "/tmp") && slices.ContainsFunc(a.spec.GetRunnables(), isContainer) {
		paths = append(paths, "/tmp")
	}
	for _, r := range a.spec.GetRunnables() {
		if path := r.GetScript().GetPath(); path != "" {
			paths = append(paths, path)
		}
	}
	launch := &a.task.Launch
	if launch.Dir != nil {
		paths = append(paths, launch.Dir.Name)
	}
	for _, file := range []*model.Path{launch.Input, launch.Output, launch.Errors} {
		if file == nil {
			continue
		}
		// One file in /tmp is no reason to share all of it. See inViewOf.
		if dir := filepath.Dir(file.Name); !a.node.sandboxes.IsReplacedWhole(dir) {
			paths = append(paths, dir)
		}
	}
	if strings.HasPrefix(a.user.home, "/tmp/") {
		paths = append(paths, a.user.home)
	}
	return paths
}

func isContainer(r *batchpb.Runnable) bool { return r.GetContainer() != nil }

// inViewOf calls f where a file for the task's input or output is to be opened. That is the task's
// own view, unless the file would then be in the job's own /tmp or /dev/shm and be lost with it.
func (a *Attempt) inViewOf(path string, f func() error) error {
	if a.sandbox == nil || a.isPersons() {
		return a.inView(f)
	}
	path = filepath.Clean(path)
	isReplaced := a.node.sandboxes.IsReplaced(path) || a.node.sandboxes.IsReplaced(filepath.Dir(path))
	_, isInVolume := volumes.Holding(a.view.Folders(), path)
	isInWorkspace := model.Covers([]string{a.workspace.dir}, path)
	if !isReplaced || isInVolume || isInWorkspace {
		return a.inView(f)
	}
	// This sandbox has the node's folder, and still hides all that the job's own does.
	// It lingers for the task's other files.
	box, err := a.acquireSandbox([]string{"/tmp", "/dev/shm"}, true)
	if err != nil {
		return err
	}
	defer box.Release()
	return a.withUmask(box.Do)(f)
}

// explainHidden improves the error of a path that the task's sandbox hides.
func (a *Attempt) explainHidden(path string, err error) error {
	if a.sandbox == nil {
		return err
	}
	path = filepath.Clean(path)
	if _, isInVolume := volumes.Holding(a.view.Folders(), path); isInVolume {
		return err
	}
	return a.sandbox.Explain(path, err)
}

// makeTempDir makes the folder that the job's own TMPDIR names in its /tmp. sbatch passes
// on values such as /tmp/user/1000, which exist only in the node's /tmp.
func (a *Attempt) makeTempDir(v variables) {
	dir := v["TMPDIR"]
	if a.sandbox == nil || dir == "" || !model.Covers([]string{"/tmp", "/dev/shm"}, dir) {
		return
	}
	err := a.asUser(func() error { return os.MkdirAll(dir, 0o700) })
	if err != nil && !errors.Is(err, os.ErrExist) {
		a.log.Notice(0, "the folder that TMPDIR names cannot be made: %v", err)
	}
}
