//go:build real

package e2e

import (
	"os"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestASubmittersUploadBelongsToItsTasksUserInScriptsAndContainers(t *testing.T) {
	t.Parallel()
	s, code := rig.Start(t), codeFolder(t)
	if err := os.Mkdir(code.File("empty"), 0o700); err != nil {
		t.Fatal(err)
	}
	ada := member(s.Client, "ada", "lab")
	script := []string{"--", "sh", "-ec", "echo owners $(stat -c %u program empty); touch empty/new; ./program"}
	for _, flags := range [][]string{{"run"}, {"run", "--image", "candor-test/busybox"}} {
		contains(t, ada.Do(append(append(flags, "--upload", code.Path), script...)...), "owners 70000 70000", "version 1")
	}
}

func TestAWorkdirThatDoesNotFitFailsItsTaskAndNotTheNode(t *testing.T) {
	t.Parallel()
	s, code, disk := rig.Start(t, "--no-local-node"), codeFolder(t), rig.NewFolder(t).Path
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=100m,mode=755"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	s.Agent("worker", "--data-dir", disk+"/node")
	if err := os.Truncate(code.Write("zeros", ""), 200<<20); err != nil {
		t.Fatal(err)
	}
	ada := member(s.Client, "ada", "lab")
	ada.Do("submit", "--name", "large", "--upload", code.Path, "--", "./program")
	ada.Await("large", model.JobFailed)
	equal(t, "the cause", onlyFailure(t, ada, "large").Cause, model.CauseDiskFull)

	code.Write("zeros", "")
	contains(t, ada.Do("run", "--upload", code.Path, "--", "./program"), "version 1")
}
