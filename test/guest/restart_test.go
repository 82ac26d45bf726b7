//go:build slow

package guest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// submitEverywhere starts a script and a container on each node, and waits for their first line, "0".
func (c *cluster) submitEverywhere(commands string) []job {
	c.t.Helper()
	c.startDocker()
	var jobs []job
	for _, n := range nodes {
		jobs = append(jobs, n.submit(c.alpha, script(commands)), n.submit(c.beta, container(commands)))
	}
	for _, j := range jobs {
		j.awaitOutput("0\n")
	}
	return jobs
}

func TestTasksOutliveRestartsCrashesAndAnUpgrade(t *testing.T) {
	c := newCluster(t)
	done := newGate()
	jobs := c.submitEverywhere(fmt.Sprintf(`i=0; until [ -e %s ]; do echo $i; i=$((i + 1)); sleep 1; done; echo "$i lines"; exit 7`, done))
	// survive runs a command, and then waits until new jobs run and the old ones are heard again.
	survive := func(command string) {
		t.Helper()
		t.Log(command)
		shell(t, command)
		awaitServer(t)
		for _, n := range nodes {
			n.submit(c.alpha, script("echo new")).prints("new\n")
		}
		for _, j := range jobs {
			j.awaitOutput(fmt.Sprintf("\n%d\n", strings.Count(j.log(), "\n")+1))
		}
	}

	survive("systemctl restart candor candor-agent")
	survive("kill -9 $(pgrep -f '^[^ ]*candor (serve|agent)')")
	before := daemons(t)
	survive("dpkg --install second.deb")
	c.checkStillRunning(before)
	survive("systemctl restart candor; systemctl restart candor-agent")
	for _, n := range nodes {
		c.awaitNode(n, "runs the new program", func(info model.Node) bool { return strings.Contains(info.Version, secondVersion) })
	}

	done.open(t)
	for _, j := range jobs {
		equal(t, "the exit code", j.failsWith(model.CauseExitCode).ExitCode, 7)
		checkCounts(t, j.log())
	}
	eventually(t, "the old supervisors have ended", func() bool { return shell(t, "pgrep --count -x candor-super") == "2" })
}

// checkCounts checks that a log counts up from 0 once, without a gap, and ends with its number of lines.
func checkCounts(t *testing.T, log string) {
	t.Helper()
	count := strings.Count(log, "\n") - 1
	var want strings.Builder
	for i := range count {
		fmt.Fprintln(&want, i)
	}
	fmt.Fprintln(&want, count, "lines")
	equal(t, "the log", log, want.String())
}

// untilStopped prints 0 and then waits, but only in a task's first attempt.
func untilStopped() string {
	return fmt.Sprintf(`mkdir %s-$BATCH_JOB_UID || exit 0; echo 0; sleep 100000 & wait`, newGate())
}

// checkRequeued checks that the jobs' tasks were stopped with their node, and then ran again without a retry.
func checkRequeued(t *testing.T, jobs []job) {
	t.Helper()
	for _, j := range jobs {
		equal(t, "why "+j.id+" was stopped", j.firstOutcome().Stopped, model.StopShutdown)
		j.Await(j.id, model.JobSucceeded)
	}
}

func TestAStopLeavesNothingRunning(t *testing.T) {
	c := newCluster(t)
	jobs := c.submitEverywhere(untilStopped())
	// After a restart, the supervisors are no longer the agents' children.
	shell(t, "systemctl restart candor candor-agent")
	awaitServer(t)
	for _, n := range nodes {
		n.submit(c.alpha, script("true")).succeeds()
	}

	shell(t, "systemctl stop candor-agent; systemctl stop candor")
	equal(t, "the processes that are left", tryShell(t, "pgrep --list-full 'candor|postgres|sleep' | grep -v defunct").Stdout, "")
	equal(t, "the containers that are left", shell(t, "docker ps --all --quiet"), "")
	eventually(t, "the scopes and slices are gone", func() bool {
		return shell(t, "systemctl list-units --no-legend --type scope,slice '*candor*'") == ""
	})
	shell(t, "systemctl start candor candor-agent")
	awaitServer(t)
	checkRequeued(t, jobs)
}

func TestARebootRequeuesTasks(t *testing.T) {
	c := newCluster(t)
	jobs := c.submitEverywhere(untilStopped())
	reboot(t, "systemctl reboot")
	c.startDocker()
	checkRequeued(t, jobs)
}

func TestAPowerCutLosesNoAcknowledgedJob(t *testing.T) {
	c := newCluster(t)
	var running []job
	for _, n := range nodes {
		j := n.submit(c.alpha, script(untilStopped()))
		j.awaitOutput("0\n")
		running = append(running, j)
	}

	acknowledged := make(chan string, 100_000)
	go c.submitUntilRefused(acknowledged)
	eventually(t, "some jobs are acknowledged", func() bool { return len(acknowledged) >= 20 })
	reboot(t, "echo b >/proc/sysrq-trigger") // This resets the machine without writing its caches to the disk.

	for id := range acknowledged {
		status, body := c.beta.Call(http.MethodGet, c.beta.JobPath(id), "")
		if status != http.StatusOK {
			t.Errorf("the acknowledged job %s is lost: %s", id, body)
		}
	}
	for _, j := range running {
		equal(t, "the exit code", j.failsWith(model.CauseRebooted).ExitCode, 50003)
	}
	for _, n := range nodes {
		n.submit(c.alpha, script("echo new")).prints("new\n")
	}
}

// submitUntilRefused submits jobs that no node can run, one after another. It closes the channel at the first failure.
func (c *cluster) submitUntilRefused(acknowledged chan<- string) {
	defer close(acknowledged)
	client := http.Client{Timeout: time.Minute}
	file := rig.Job("true", "candor: {nodeSelector: {name: absent}}")
	for len(acknowledged) < cap(acknowledged) {
		id := uniqueName()
		submission := rig.Must(http.NewRequest(http.MethodPost, serverURL+c.beta.Parent()+"/jobs?jobId="+id, strings.NewReader(file)))
		submission.Header.Set("Authorization", "Bearer "+c.beta.Token)
		response, err := client.Do(submission)
		if err != nil {
			return
		}
		_ = response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return
		}
		acknowledged <- id
	}
}
