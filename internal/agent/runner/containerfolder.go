package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/spec/runflags"
)

const (
	// containerWorkDir is where a container sees its task's working folder. A sidecar sees it at the agent's path.
	containerWorkDir = "/candor/work"
	// taskDirVariable names that folder for a container, which may start in another.
	taskDirVariable = "CANDOR_TASK_DIR"
	// reclaimTimeout is how long a container may take to open its files to the agent.
	reclaimTimeout = time.Minute
)

// folderUser is a container runnable that was given the working folder.
type folderUser struct {
	index int
	user  string // from its options
}

// sharesFolder reports whether containers work in the task's folder. Those of other jobs start where their image says, as on Google.
func (a *Attempt) sharesFolder() bool { return a.task.Workdir != "" || len(a.task.Outputs) > 0 }

// shareFolder prepares the working folder for a container that is about to start, and adds its path to the variables.
func (a *Attempt) shareFolder(i int, c *batchpb.Runnable_Container, env variables) error {
	if !a.sharesFolder() {
		return nil
	}
	dir := a.sharedFolderPath()
	env[taskDirVariable] = dir
	flags, err := runflags.Expand(c.GetOptions(), env.list())
	if err != nil {
		return nil // The container's start reports this.
	}
	if own := flags.Config.WorkingDir; own != "" && filepath.Clean(own) != dir {
		a.log.Notice(i, "the container starts in its --workdir; the task's working folder, with its upload and its outputs, is $%s", taskDirVariable)
	}
	a.folderUsers = append(a.folderUsers, folderUser{index: i, user: flags.Config.User})
	hasTasksUser := a.node.Pod == nil && a.overridesImageUser() && flags.Config.User == ""
	if hasTasksUser {
		return nil
	}
	if err := a.openFolderToAnyUser(); err != nil {
		return fmt.Errorf("open the working folder to the container's user: %w", err)
	}
	return nil
}

// sharedFolderPath is where the task's containers see its working folder.
func (a *Attempt) sharedFolderPath() string {
	if a.node.Pod != nil {
		return a.workspace.workDir()
	}
	return containerWorkDir
}

// openFolderToAnyUser lets a container write to all of the task's files, since only the engine knows an image's user.
// On a node, the folder above keeps other users out.
func (a *Attempt) openFolderToAnyUser() error {
	outer := a.workspace.dir
	var err error
	switch {
	case a.node.Pod != nil:
		err = os.Chmod(outer, 0o711)
	case a.user.credential != nil:
		err = errors.Join(os.Chown(outer, -1, a.user.gid), os.Chmod(outer, 0o710))
	}
	if err != nil {
		return err
	}
	folder, err := a.openWorkDir()
	if err != nil {
		return err
	}
	defer folder.Root.Close()
	// The task's user can change only its own files. Those of an earlier container stay as they are.
	return a.user.accessFiles(func() error {
		walk(folder.Root, ".", func(name string, info fs.FileInfo) bool {
			if info.IsDir() {
				_ = folder.Root.Chmod(name, 0o777)
			} else if info.Mode().IsRegular() {
				own := info.Mode().Perm() >> 6
				_ = folder.Root.Chmod(name, own<<6|own<<3|own)
			}
			return true
		})
		return nil
	})
}

// walk visits an entry and all that can be read within it, until visit returns false. It follows no link.
// Unlike fs.WalkDir, it takes names that are not UTF-8.
func walk(root *os.Root, name string, visit func(string, fs.FileInfo) bool) (goOn bool) {
	info, err := root.Lstat(name)
	if err != nil {
		return true
	}
	if !visit(name, info) {
		return false
	}
	if !info.IsDir() {
		return true
	}
	folder, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return true
	}
	names, _ := folder.Readdirnames(-1)
	_ = folder.Close()
	return !slices.ContainsFunc(names, func(base string) bool { return !walk(root, filepath.Join(name, base), visit) })
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// mayReadOutput keeps the node's rights from reaching a file that the task could only link or move into its folder.
func (a *Attempt) mayReadOutput(info fs.FileInfo) bool {
	hasNodesRights := a.user.credential == nil
	isOpen := ownerOf(info) == a.user.uid || info.Mode()&0o004 != 0
	// A container writes as any user. Within a sandbox the folder is a mount of its own, to which no outside file can be linked.
	mayBeContainers := len(a.folderUsers) > 0 && (a.sandbox != nil || a.task.Confinement == nil)
	return hasNodesRights || isOpen || mayBeContainers
}

// reclaimFolder has the containers' users open their files to an agent that is not root. That
// could otherwise neither read nor remove what a root container has written.
func (a *Attempt) reclaimFolder() error {
	if os.Geteuid() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), reclaimTimeout)
	defer cancel()
	var errs []error
	for _, u := range a.folderUsers {
		if !a.hasClosedFiles() || a.isPaused() {
			return nil
		}
		if err := a.runChmod(ctx, u); err != nil {
			errs = append(errs, fmt.Errorf("the agent is not root, and could not run chmod in the image of runnable %d to get at its files: %w", u.index, err))
		}
	}
	return errors.Join(errs...)
}

// hasClosedFiles reports whether another user has a file that the agent cannot read, or a folder that it cannot empty.
func (a *Attempt) hasClosedFiles() bool {
	folder, err := a.openWorkDir()
	if err != nil {
		return errors.Is(err, fs.ErrPermission)
	}
	defer folder.Root.Close()
	return !walk(folder.Root, ".", func(_ string, info fs.FileInfo) bool {
		needed := fs.FileMode(0o004)
		if info.IsDir() {
			needed = 0o007
		}
		return ownerOf(info) == os.Geteuid() || info.Mode()&needed == needed
	})
}

// runChmod runs as the runnable's own user, so it has no rights that the runnable lacked.
// Its exit code says nothing, because it fails for the files of other users.
func (a *Attempt) runChmod(ctx context.Context, u folderUser) error {
	args := []string{"chmod", "-R", "a+rwX", a.sharedFolderPath()}
	if a.node.Pod != nil {
		return a.runInSidecar(ctx, u.index, args)
	}
	original := a.spec.GetRunnables()[u.index].GetContainer()
	helper := &batchpb.Runnable_Container{ImageUri: original.GetImageUri(), Entrypoint: args[0], Commands: args[1:], Options: "--pull never"}
	if u.user != "" {
		helper.Options += " --user " + u.user
	}
	spec := container.Spec{Container: helper, Stdout: io.Discard, Stderr: io.Discard}
	var err error
	spec.Username, spec.Password, err = a.registryLogin(original)
	if err != nil {
		return err
	}
	started, err := a.containers.Start(ctx, spec)
	if err != nil {
		return err
	}
	stopWatching := context.AfterFunc(ctx, func() { _ = started.Kill(context.Background()) })
	defer stopWatching()
	_, err = started.Wait()
	return err
}

// runInSidecar runs a command of Candor's own to its end, and drops its output.
func (a *Attempt) runInSidecar(ctx context.Context, i int, args []string) error {
	sink, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer sink.Close()
	process, err := a.node.Pod.Start(ctx, i, pod.Command{Args: args}, int(sink.Fd()), int(sink.Fd()))
	if err != nil {
		return err
	}
	select {
	case <-process.Ended:
	case <-process.Lost:
	case <-ctx.Done():
		process.Terminate(ctx.Done())
	}
	return ctx.Err()
}
