package e2e

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestEveryCommandGivesTheSamePeakWhileATaskRunsAndAfterwards(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", "#!/bin/sh\ndd if=/dev/zero bs=60M count=1 | { head -c 1 >/dev/null; "+sh.dir.Gate("go")+"; }\n")
	sh.run("sbatch --profile none job.sh")
	id := strings.Fields(strings.Split(s.Do("jobs"), "\n")[1])[1]
	rig.Eventually(t, "the running task shows its use", func() bool {
		attempts := s.Attempts(id)
		return len(attempts) > 0 && attempts[0].Usage.PeakMemoryBytes >= 60<<20 && attempts[0].Usage.CPUTime > 0
	})
	// The peak may still grow a little while the commands run.
	allAgree := func() bool {
		peak := s.Attempts(id)[0].Usage.PeakMemoryBytes
		size := strconv.FormatFloat(math.Round(float64(peak)/(1<<20)*10)/10, 'f', -1, 64) + "MiB"
		return strings.Contains(s.Do("tasks", "1"), " "+size+" ") &&
			strings.Contains(s.Do("profile", "1"), "Memory: no amount was named, peak "+size) &&
			strings.Contains(sh.run("sacct -nP -o jobid,maxrss"), fmt.Sprintf("1.batch|%dK\n", peak>>10))
	}
	rig.Eventually(t, "the commands agree", allAgree)

	sh.dir.Open("go")
	s.Do("wait", "1")
	ended := s.Attempts(id)[0]
	equal(t, "the final use", ended.Usage, ended.Outcome.Usage)
	equal(t, "the commands agree at the end", allAgree(), true)
}

func TestAProfileCanShowAnEarlierAttempt(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	dir := rig.NewFolder(t)
	text := "[ $BATCH_TASK_RETRY_ATTEMPT = 1 ] || { " + dir.Gate("go") + "; exit 1; }"
	s.Submit("twice", rig.Job(text, "candor: {profile: task, profileInterval: 0.1s}", "maxRetryCount: 1"))
	rig.Eventually(t, "the samples arrive", func() bool { return peakOf(s.Client, "twice", "RSS") > 0 })
	dir.Open("go")
	s.Do("wait", "twice")
	contains(t, s.Do("profile", "twice", "--attempt", "0"), "task 0, step 0", "Memory: ")
	lacks(t, s.Do("profile", "twice"), "task 0, step 0")
	lacks(t, s.Do("profile", "twice", "--attempt", "1", "--json"), `"attempt": 0`)
	exits(t, s.Try("", "profile", "twice", "--attempt", "2"), 1, "no attempt 2")
}
