//go:build real

package e2e

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/diskspace"
	"github.com/candor-batch/candor/test/rig"
)

// onSmallDisk starts a server whose data folder is on a file system of 300 MiB. Its node is elsewhere.
func onSmallDisk(t *testing.T) (s *rig.Server, disk string) {
	disk = rig.NewFolder(t).Path
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=300m,mode=755"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	s = rig.StartIn(t, disk+"/data", "--no-local-node")
	s.Agent("worker")
	return s, disk
}

func freeMiB(disk string) int64 {
	measured, _ := diskspace.Measure(disk)
	return measured.Free >> 20
}

// notices are the lines of Candor's own in the log of a job's task.
func notices(c rig.Client, id, task string) (all []string) {
	for page := (model.LogPage{More: true}); page.More; {
		page = rig.Get[model.LogPage](c, "/candor"+c.JobPath(id)+"/logs?task="+task+"&cursor="+page.Cursor)
		for _, entry := range page.Entries {
			if entry.Stream == model.Notice {
				all = append(all, string(entry.Data))
			}
		}
	}
	return all
}

func runAndRead(c rig.Client, id, script string) string {
	c.Submit(id, rig.Job(script))
	c.Await(id, model.JobSucceeded)
	return c.Logs(id)
}

func TestOneProjectsOutputLeavesTheDiskToTheOthers(t *testing.T) {
	t.Parallel()
	s, _ := onSmallDisk(t)
	s.Submit("chatty", rig.Job("head -c 45000000 /dev/urandom", "taskCount: 3"))
	s.Await("chatty", model.JobSucceeded)
	cut := notices(s.Client, "chatty", "2")
	equal(t, "the number of notices", len(cut), 1)
	contains(t, strings.Join(cut, ""), "the logs of project default have reached their budget", "maxLogGib")
	contains(t, s.Try("", "doctor").Stdout, "project default has used 100% of its budget")

	other := s.Client
	other.Project = "other"
	equal(t, "another project's log", runAndRead(other, "quiet", "echo hello"), "hello\n")
}

// This test runs alone. With the race detector, storing its 180 MB beside the other tests takes nearly as long as a test may wait.
func TestOutputLeavesTheReserveAndReturnsAfterADeletion(t *testing.T) {
	s, disk := onSmallDisk(t)
	s.Apply("projects: [{name: default, maxLogGib: 1}]")
	s.Submit("chatty", rig.Job("head -c 60000000 /dev/urandom", "taskCount: 3"))
	s.Await("chatty", model.JobSucceeded)
	contains(t, strings.Join(notices(s.Client, "chatty", "2"), ""), "the database's disk is nearly full")
	if free := freeMiB(disk); free < 30 {
		t.Errorf("only %d MiB are free", free)
	}
	equal(t, "readiness", answers(s.Client, "/readyz", http.StatusOK)(), true)

	s.Do("delete", "chatty")
	rig.Eventually(t, "the room is back", func() bool { return freeMiB(disk) > 100 })
	equal(t, "a later log", runAndRead(s.Client, "later", "echo hello"), "hello\n")
}

func TestADiskThatSomethingElseFillsIsNamedAndADeletionFreesIt(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t)
	s.Apply("projects: [{name: default, maxLogGib: 1}]")
	s.Submit("large", rig.Job("head -c 70000000 /dev/urandom"))
	s.Await("large", model.JobSucceeded)
	kept := runAndRead(s.Client, "kept", "head -c 100000 /dev/urandom") // Its rows lie behind the large job's.

	filler := rig.Must(os.Create(disk + "/filler"))
	var err error
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	equal(t, "the filler's end", errors.Is(errors.Join(err, filler.Close()), syscall.ENOSPC), true)
	refused(t, s.Client, http.MethodGet, "/readyz", "", http.StatusServiceUnavailable, "the database's disk is full")
	exits(t, s.Try("", "doctor"), 1, "the database's disk is full")

	rig.Eventually(t, "the job can be deleted", func() bool {
		r := s.Try("", "delete", "large")
		lacks(t, r.Stderr, "cannot reach the server")
		return r.Code == 0
	})
	rig.Eventually(t, "the server is ready again", answers(s.Client, "/readyz", http.StatusOK))
	equal(t, "the other job's log is whole", s.Logs("kept") == kept, true)
	s.Submit("later", rig.Job("true"))
	s.Await("later", model.JobSucceeded)
}
