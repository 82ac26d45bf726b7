//go:build real

package agent

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/candor-batch/candor/internal/model"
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
