package agent

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

// numbers is what `seq 1 n` prints.
func numbers(n int) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintln(&text, i)
	}
	return text.String()
}

func TestALogHoldsAnyBytes(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	data, path := make([]byte, 3<<20+1), filepath.Join(t.TempDir(), "data")
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	check(t, os.WriteFile(path, data, 0o644))
	a := s.assign(script("cat " + path + "; printf 'no\\0newline' >/dev/stderr"))
	a.prints(string(data))
	equal(t, a.log(model.Stderr), "no\x00newline")
}

func TestALogPastItsLimitKeepsItsStartAndEnd(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	all := numbers(200_000)
	a := s.assign(script("seq 1 200000"), func(task *assignment) { task.MaxLogBytes = 1000 })
	a.prints(all[:1000] + all[len(all)-500:])
	contains(t, a.log(model.Notice), fmt.Sprint(len(all)-1500, " bytes of output were cut"))

	a = s.assign(script("seq 1 200000"), func(task *assignment) { task.MaxLogBytes = int64(len(all)) })
	a.prints(all)
	equal(t, a.log(model.Notice), "")
}

func TestALogCanBeReadUpToItsLimitWhileTheTaskRuns(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	wait, open := gate(t)
	all := numbers(1000)
	a := s.assign(script("seq 1 1000; "+wait+"; echo more; sleep 600"), func(task *assignment) { task.MaxLogBytes = int64(len(all)) })
	a.awaitOutput(all)
	equal(t, a.log(model.Notice), "")
	open()
	a.awaitLog(model.Notice, "reached its limit")
}

func TestOutputDrainsThroughAFilterBeforeLeftoversAreEnded(t *testing.T) {
	withAndWithoutCgroups(t, func(t *testing.T, s *server, _ *node) {
		for _, redirect := range []string{
			"exec > >(tee /dev/null)",
			"exec > >(tee /dev/null | sort -n)",
			`exec > >(while read line; do echo "$line"; done)`,
			"exec > >(sleep 0.5; cat)",
			"mkfifo fifo; (sleep 0.5; exec cat) <fifo & exec >fifo",
			"exec > >(tee /dev/null); sleep 600 >/dev/null &",
		} {
			a := s.assign(script("#!/bin/bash\n" + redirect + "\nseq 1 2000"))
			a.prints(numbers(2000))
			equal(t, a.log(model.Notice), "")
		}
	})
}

func TestAFilterThatWritesToAFileMayFinish(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	write := strconv.Quote("#!/bin/bash\nexec >log 2>&1; seq 1 2000 > >(sleep 0.3; sort -n | gzip >result.gz)")
	s.assign("runnables: [{script: {text: " + write + "}}, {script: {text: zcat result.gz}}]").prints(numbers(2000))

	a := s.assign(script("#!/bin/bash\nexec >log 2>&1; exec > >(sort); echo held; sleep 600 &"))
	a.prints("")
	contains(t, a.log(model.Notice), "has yet to pass on is missing")
}

func TestALogSaysWhenAFilterIsEndedThatMayHoldOutput(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script("#!/bin/bash\nexec > >(sort); echo held; sleep 600 &"))
	a.prints("")
	contains(t, a.log(model.Notice), "has yet to pass on is missing")

	a = s.assign(script("#!/bin/bash\nexec > >(echo up; exec sort); echo held; sleep 600"))
	a.awaitOutput("up")
	a.stop(model.StopCancelled)
	a.ends("CANCELLED", 0)
	contains(t, a.log(model.Notice), "has yet to pass on is missing")

	a = s.assign(script("sleep 600 &"))
	a.prints("")
	equal(t, a.log(model.Notice), "")
}

func TestCustomEvents(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	a := s.assign(script(`
echo 'not "batch/custom/event"'
printf '{"batch/custom/'; sleep 0.1; echo 'event": "in two writes", "other": 1}'
printf '{"batch/custom/event": "last\\u0000"}'`))
	a.ends("", 0)
	equal(t, a.events, []string{"RUNNABLE_CUSTOM_EVENT in two writes", "RUNNABLE_CUSTOM_EVENT last\x00"})

	a = s.assign(script(`yes '{"batch/custom/event": "again"}' | head -1000`))
	a.ends("", 0)
	equal(t, len(a.events), 100)
	contains(t, a.log(model.Notice), "later ones are left out")
}

func TestPathLogs(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	dir := t.TempDir()
	run := func(logsPath string) *attempt {
		return s.assign(script("echo out; printf err >&2"), func(task *assignment) { task.LogsPath = logsPath })
	}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		return regexp.MustCompile(`\d{4}/\d\d/\d\d \d\d:\d\d:\d\d`).ReplaceAllString(string(text), "TIME")
	}
	const task = "[task_id:task/job-uid-group0-0/0/0,runnable_index:0] "
	const out, err = "[batch_task_logs]TIME INFO: " + task + "out\n", "[batch_task_logs]TIME ERROR: " + task + "err\n"

	run(dir + "/new/").prints("out\n")
	equal(t, read("new/stdout-job-uid-group0-0.log"), out)
	equal(t, read("new/stderr-job-uid-group0-0.log"), err)
	contains(t, read("new/output-job-uid-group0-0.log"), out, err, "[batch_agent_logs]TIME INFO: "+task+"Task ")

	run(dir + "/one.log").prints("out\n")
	run(dir + "/one.log").prints("out\n")
	equal(t, strings.Count(read("one.log"), out), 2)

	contains(t, run(dir+"/one.log/below").ends("LAUNCH_FAILED", model.ExitOther).Detail, "logsPath")
}
