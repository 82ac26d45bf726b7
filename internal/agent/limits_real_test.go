//go:build real

package agent

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/remove"
)

const (
	hog    = "dd if=/dev/zero of=/dev/null bs=100M count=1"
	asks32 = "computeResource: {memoryMib: 32}\n"
)

func TestMemoryIsMeasuredAndNotEnforcedByDefault(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	usage := s.assign(asks32+script(hog)).ends("", 0).Usage
	if usage.CPUTime <= 0 || usage.PeakMemoryBytes>>20 < 100 || usage.PeakMemoryBytes>>20 > 120 {
		t.Errorf("a task that filled 100 MiB used %+v", usage)
	}
	if usage := s.assign(script("true")).ends("", 0).Usage; usage.PeakMemoryBytes>>20 > 10 {
		t.Errorf("the next task is charged %+v", usage)
	}
}

func TestEnforcedMemoryKillsAndSaysSo(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, func(_ *server, n *node) { n.config.EnforceMemory = true })
	for _, spec := range []string{script("exec " + hog), script(hog + "; true"), runnables(shell(hog))} {
		a := s.assign(asks32 + spec)
		outcome := a.ends("OUT_OF_MEMORY", 137)
		equal(t, outcome.MemoryLimitMiB, 32)
		equal(t, outcome.Usage.PeakMemoryBytes>>20, 32)
		contains(t, a.log(model.Notice), "the memory limit of 32 MiB")
	}
	s.assign(asks32 + script("echo fits")).prints("fits\n")
}

// squeeze limits a script's own cgroup without the agent's knowledge, like a node that runs out of memory.
const squeeze = `v1=$(grep :memory: /proc/self/cgroup | cut -d: -f3); v2=$(grep ^0: /proc/self/cgroup | cut -d: -f3)
if [ "$v1" ]; then cd /sys/fs/cgroup/memory$v1; echo 32M >memory.limit_in_bytes; echo 0 >memory.swappiness
else cd /sys/fs/cgroup$v2; echo 32M >memory.max; echo 0 >memory.swap.max; fi
`

func TestAKillForMemoryFailsATaskWithoutAnEnforcedLimit(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	wait, _ := gate(t)
	killed := filepath.Join(t.TempDir(), "killed")
	for _, spec := range []string{
		script(squeeze + hog + " | gzip"),
		runnables(
			"background: true, script: {text: "+strconv.Quote(squeeze+hog+"; touch "+killed+"; "+wait)+"}",
			shell("until [ -e /t/killed ]; do sleep 0.02; done", "volumes: ['"+filepath.Dir(killed)+":/t']")),
		runnables(shell(hog+" | gzip; sleep 1", "options: --memory 32m --memory-swap 32m")),
	} {
		a := s.assign(spec)
		s.await("the attempt's end", func() bool { return a.outcome != nil })
		equal(t, a.outcome.Cause, model.CauseOutOfMemory)
	}
}

// inCgroup starts the node in a v1 cgroup of the test's own, which has these limits.
func inCgroup(memoryMiB int64, processes int) func(*server, *node) {
	return func(_ *server, n *node) {
		own := cgroup.Discover().Child(fmt.Sprint("test-", os.Getpid(), "-", jobNumbers.Add(1)))
		for _, dir := range own.Dirs() {
			check(n.t, os.Mkdir(dir, 0o755))
			n.wrapper = fmt.Sprintf("echo $$ >%s/cgroup.procs; %s", dir, n.wrapper)
			n.t.Cleanup(func() {
				eventually(n.t, "the node to leave nothing in "+dir, func() bool { return os.Remove(dir) == nil })
			})
		}
		check(n.t, os.WriteFile(filepath.Join(own.Memory.Dir, "memory.limit_in_bytes"), fmt.Append(nil, memoryMiB<<20), 0))
		check(n.t, os.WriteFile(filepath.Join(own.PIDs.Dir, "pids.max"), fmt.Append(nil, processes), 0))
		n.config.MemoryMiB = memoryMiB - 20
	}
}

// holds returns a command that fills some memory, says so, and keeps the memory until the command wait ends.
func holds(mib int, wait string) string {
	return fmt.Sprintf("dd if=/dev/zero bs=%dM count=1 | { head -c 1 >/dev/null; echo up; %s; }", mib, wait)
}

func asksMiB(mib int) string { return fmt.Sprintf("computeResource: {memoryMib: %d}\n", mib) }

func TestTheTaskFurthestOverItsRequestLoses(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, inCgroup(600, 2000))
	wait, open := gate(t)
	within := s.assign(asksMiB(300) + script(holds(280, wait)))
	within.awaitOutput("up")
	littleOver := s.assign(asksMiB(16) + script(holds(30, wait)))
	littleOver.awaitOutput("up")

	manySmall := "for i in $(seq 150); do " + holds(4, "sleep 60") + " & done; wait"
	shm := fmt.Sprint("/dev/shm/candor-test-", os.Getpid())
	for _, spec := range []string{
		script(manySmall),
		script("dd if=/dev/zero of=/dev/null bs=1G count=1 | gzip"),
		script("exec >" + shm + "; rm " + shm + "; head -c 1G /dev/zero"),
		runnables(shell(manySmall)),
		runnables(shell("dd if=/dev/zero of=/dev/null bs=1G count=1")),
	} {
		outcome := s.assign(asksMiB(16)+spec).ends("OUT_OF_MEMORY", 137)
		contains(t, outcome.Detail, "asked for 16 MiB")
		equal(t, outcome.WithinRequest, false)
	}
	open()
	within.ends("", 0)
	littleOver.ends("", 0)
}

// slowToInspect has the engine say nothing about a container until that has ended.
func slowToInspect(_ *server, n *node) {
	inspection := regexp.MustCompile(`/containers/(\w+)/json$`)
	proxyEngine(n, func(r *http.Request) {
		if match := inspection.FindStringSubmatch(r.URL.Path); match != nil {
			_ = exec.Command("docker", "wait", match[1]).Run() // It fails if the container is gone.
		}
	})
}

func TestAContainersMemoryCountsFromItsStart(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, slowToInspect, inCgroup(400, 2000))
	wait, open := gate(t)
	littleOver := s.assign(asksMiB(16) + script(holds(30, wait)))
	littleOver.awaitOutput("up")
	s.assign(asksMiB(16)+runnables(shell("dd if=/dev/zero of=/dev/null bs=1G count=1"))).ends("OUT_OF_MEMORY", 137)
	open()
	littleOver.ends("", 0)
}

func TestWhatEndedTasksLeaveInShmCountsAgainstTheirJob(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, inCgroup(600, 2000))
	wait, open := gate(t)
	littleOver := s.assign(asksMiB(200) + script(holds(210, wait)))
	littleOver.awaitOutput("up")
	job := jobNumbers.Add(1)
	element := func(index int, text string) *attempt {
		return s.assign(asksMiB(100)+script(text), inSandbox(70000), elementOf(job, index))
	}
	sibling := element(0, "echo up; sleep 600")
	sibling.awaitOutput("up")
	element(1, "head -c 200M /dev/zero >/dev/shm/left").ends("", 0)

	outcome := element(2, "head -c 1G /dev/zero >/dev/shm/more").ends("OUT_OF_MEMORY", 137)
	contains(t, outcome.Detail, "its job's /dev/shm")
	equal(t, outcome.Usage.PeakMemoryBytes > 100<<20, true)
	contains(t, sibling.ends("OUT_OF_MEMORY", 137).Detail, "that they share")
	element(3, "ls -A /dev/shm").prints("")
	open()
	littleOver.ends("", 0)
}

func TestTheKernelPrefersEveryProcessOfATaskToTheSupervisor(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker)
	const awaitsScore = `(until [ $(cat /proc/self/oom_score_adj) -gt 900 ]; do sleep 0.02; done; echo scored) | cat`
	// The guard has not looked before the first task, which therefore gets the value at once.
	for _, spec := range []string{script(awaitsScore), script(awaitsScore), runnables(shell(awaitsScore))} {
		s.assign(asksMiB(16) + spec).prints("scored\n")
	}
}

func TestFileCacheIsNotUse(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, inCgroup(300, 2000))
	const onDisk = "/var/tmp" // The test's own folder may be on tmpfs.
	s.assign(asksMiB(16) + script("f=$(mktemp -p "+onDisk+"); exec 3>$f; rm $f; head -c 400M /dev/zero >&3; "+holds(60, "true"))).prints("up\n")
}

func TestATaskWithinItsRequestIsNotToldToAskForMore(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, inCgroup(300, 2000)) // The node offers more than the agent leaves of that.
	outcome := s.assign(asksMiB(1000)+script(holds(400, "sleep 60"))).ends("OUT_OF_MEMORY", 137)
	equal(t, outcome.WithinRequest, true)
	contains(t, outcome.Detail, "within the 1000 MiB")
}

func TestATaskMeetsItsOwnLimitOnProcesses(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, inCgroup(1000, 400))
	wait, open := gate(t)
	neighbour := s.assign(script(wait))
	const forks = "for i in $(seq 500); do sleep 60 & done"
	for _, spec := range []string{script("exec dash -c '" + forks + "'"), runnables(shell(forks))} {
		a := s.assign(spec)
		contains(t, a.ends("PROCESS_LIMIT", 2).Detail, "75 processes and threads")
	}

	survivor := s.assign(script("dash -c '" + forks + "'; true"))
	survivor.ends("", 0)
	contains(t, survivor.log(model.Notice), "could not start a process", "75 processes")

	bomb := s.assign(script("#!/bin/bash\ntrap '' TERM; bomb() { bomb | bomb & }; bomb 2>&1; while true; do read -t 60 <> <(:); done"))
	bomb.awaitOutput("Resource temporarily unavailable")
	s.assign(script("echo room")).prints("room\n")
	bomb.stop(model.StopCancelled)
	bomb.ends(string(model.StopCancelled), 0)
	lacks(t, bomb.log(model.Notice), "still there")
	open()
	neighbour.ends("", 0)
}

func TestAFewTasksCannotFillThePoolOfProcesses(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, inCgroup(1000, 400))
	wait, open := gate(t)
	neighbour := s.assign(script(wait))
	starts := func(count int) *attempt {
		return s.assign(script(fmt.Sprintf("for i in $(seq %d); do sleep 600 & done; echo up; wait", count)))
	}
	var hogs []*attempt
	for _, count := range []int{70, 60, 60, 60} {
		hog := starts(count)
		hog.awaitOutput("up")
		hogs = append(hogs, hog)
	}
	last := starts(20)
	contains(t, hogs[0].ends("PROCESS_LIMIT", 137).Detail, "had 71 processes")
	open()
	neighbour.ends("", 0)
	for _, a := range append(hogs[1:], last) {
		a.stop(model.StopCancelled)
		a.ends(string(model.StopCancelled), 0)
	}
}

func TestScriptsAndContainersAreWeighedSideBySide(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, withDocker, inCgroup(1000, 2000))
	const asks = "computeResource: {cpuMilli: 500}\n"
	const showCgroup = "grep -E ':cpu[:,]' /proc/self/cgroup | cut -d: -f3; sleep 60"
	cpuDir := func(spec string) string {
		a := s.assign(asks + spec)
		a.awaitOutput("\n")
		return cgroup.Discover().At(strings.TrimSpace(a.log(model.Stdout))).CPU.Dir
	}
	ofScript := cpuDir(script(showCgroup))
	ofContainers := filepath.Dir(cpuDir(runnables(shell(showCgroup, "options: --cgroupns host"))))
	equal(t, filepath.Dir(ofContainers), filepath.Dir(ofScript))
	for _, dir := range []string{ofScript, ofContainers} {
		shares, err := os.ReadFile(filepath.Join(dir, "cpu.shares"))
		check(t, err)
		equal(t, string(shares), "512\n")
	}
}

func TestAScriptOpensOnlyItsOwnDevices(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/dev", "candor-test-")
	check(t, err)
	t.Cleanup(func() { check(t, remove.Tree(dir)) })
	var probed []string
	for name, minor := range map[string]uint32{"a": 7, "b": 8} { // These are /dev/full and /dev/random.
		path := filepath.Join(dir, name)
		check(t, unix.Mknod(path, unix.S_IFCHR|0o666, int(unix.Mkdev(1, minor))))
		probed = append(probed, fmt.Sprintf(`{"id": %q, "resource": "example.com/fpga", "healthy": true}`, path))
	}
	s, _ := connect(t, func(_ *server, n *node) { n.config.DeviceProbe = "echo '[" + strings.Join(probed, ", ") + "]'" })
	s.await("the devices", func() bool { return len(s.status.Devices) == len(probed) })

	opens := script("cd " + dir + "; for f in a b /dev/zero; do true <$f && echo $f; done")
	s.assign(opens).prints("/dev/zero\n")
	s.assign(opens, func(task *assignment) {
		task.Devices = []agentproto.Device{{ID: filepath.Join(dir, "b"), Resource: "example.com/fpga"}}
	}).prints("b\n/dev/zero\n")
}
