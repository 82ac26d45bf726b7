//go:build real

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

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

// printNoise runs a job that prints random bytes, and returns the index of its last task. With the race detector a busy
// machine stores less than 1 MB a second, so the bytes are spread over tasks and each task has a wait of its own.
func printNoise(c rig.Client, id string, megabytes int) (lastTask string) {
	const megabytesPerTask = 5
	tasks := megabytes / megabytesPerTask
	c.Submit(id, rig.Job(fmt.Sprintf("head -c %dMB /dev/urandom", megabytesPerTask), fmt.Sprint("taskCount: ", tasks)))
	for ended := range tasks {
		rig.Eventually(c.T, fmt.Sprintf("more than %d tasks of %s have ended", ended, id), func() bool {
			counts := c.Summary(id).Tasks
			return counts.Succeeded+counts.Failed > ended
		})
	}
	c.Await(id, model.JobSucceeded)
	return strconv.Itoa(tasks - 1)
}

func TestOneProjectsOutputLeavesTheDiskToTheOthers(t *testing.T) {
	t.Parallel()
	s, _ := onSmallDisk(t)
	lastTask := printNoise(s.Client, "chatty", 135)
	cut := notices(s.Client, "chatty", lastTask)
	equal(t, "the number of notices", len(cut), 1)
	contains(t, strings.Join(cut, ""), "the logs of project default have reached their budget", "maxLogGib")
	contains(t, s.Try("", "doctor").Stdout, "project default has used 100% of its budget")

	other := s.Client
	other.Project = "other"
	equal(t, "another project's log", runAndRead(other, "quiet", "echo hello"), "hello\n")
}

func TestOutputLeavesTheReserveAndReturnsAfterADeletion(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t)
	s.Apply("projects: [{name: default, maxLogGib: 1}]")
	lastTask := printNoise(s.Client, "chatty", 180)
	contains(t, strings.Join(notices(s.Client, "chatty", lastTask), ""), "the database's disk is nearly full")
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
	printNoise(s.Client, "large", 70)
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

func TestRoomComesBackAfterAReaderHasHeldUpTheVacuum(t *testing.T) {
	t.Parallel()
	s, disk := onSmallDisk(t)
	printNoise(s.Client, "large", 30)
	connect := func() *pgx.Conn {
		conn := rig.Must(pgx.Connect(t.Context(), "postgres://candor@/candor?host="+disk+"/data/postgres"))
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		return conn
	}
	reader := connect()
	rig.Must(reader.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM logs"))
	const leftMiB = 40 // That is below the reserve, also once the job's output is gone, but not full.
	if err := diskspace.Allocate(disk+"/filler", (freeMiB(disk)-leftMiB)<<20); err != nil {
		t.Fatal(err)
	}

	s.Do("delete", "large")
	observer := connect()
	holds := func(query string) func() bool {
		return func() (answer bool) {
			return observer.QueryRow(t.Context(), query).Scan(&answer) == nil && answer
		}
	}
	rig.Eventually(t, "the deleted output has been vacuumed again",
		holds("SELECT vacuum_count > 1 AND NOT EXISTS (SELECT FROM logs) FROM pg_stat_user_tables WHERE relname = 'logs'"))
	rig.Must(reader.Exec(t.Context(), "COMMIT"))
	rig.Eventually(t, "the room is back", holds("SELECT pg_total_relation_size('logs') < 5e6"))
}
