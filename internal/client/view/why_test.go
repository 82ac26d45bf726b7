package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/candor-batch/candor/openapi/client"
)

var pipe = Screen{Height: 40}

func faultyDevice() client.Explanation {
	const command = "candor device clear worker-1 npu-4"
	return client.Explanation{
		Summary: "train is waiting, and waiting will not help: only 1 fits, because npu-4 is \x1b[1munhealthy.",
		Blockers: []client.Blocker{{
			Code: client.BlockerCodeGangUnschedulable, Message: "only 1 fits", Resource: "npu", InSummary: true,
			Needed: new(16.0), Available: new(15.0), Nodes: 1, ClearedBy: client.ActorAdmin, Fix: command,
			Causes: []client.Blocker{{Code: client.BlockerCodeDeviceUnhealthy, Message: "npu-4 is \x1b[1munhealthy", Fix: command, InSummary: true}},
		}},
		Estimate: &client.Estimate{Message: "There is no estimate."},
		Remedies: []client.Remedy{{Starts: true, Steps: []client.Step{{By: client.ActorAdmin, Action: "repair worker-1", Command: command}}}},
		History:  []client.Wait{{Code: client.BlockerCodeGangUnschedulable, Waited: "5s", Count: 1}},
	}
}

func TestWhySaysEachThingOnce(t *testing.T) {
	same(t, Why(faultyDevice(), pipe, time.Time{}), `train is waiting, and waiting will not help: only 1 fits, because npu-4 is \x1b[1munhealthy.
To start it, an admin can repair worker-1, then run: candor device clear worker-1 npu-4
`)
}

func TestWhyInFullHasTheCodesAndNumbers(t *testing.T) {
	same(t, WhyInFull(faultyDevice(), time.Time{}), `train is waiting, and waiting will not help: only 1 fits, because npu-4 is \x1b[1munhealthy.
  only 1 fits [GANG_UNSCHEDULABLE; needs 16, 15 available; rules out 1 node; the admin can clear it]
    npu-4 is \x1b[1munhealthy [DEVICE_UNHEALTHY]
There is no estimate.
To start it, an admin can repair worker-1, then run: candor device clear worker-1 npu-4
Waited 5s on GANG_UNSCHEDULABLE.
`)
}

func TestOneBlockerTakesFourLinesAtMost(t *testing.T) {
	why := faultyDevice()
	for i := range 10 {
		why.Blockers[0].Causes = append(why.Blockers[0].Causes, client.Blocker{Message: fmt.Sprint("npu-", i)})
		why.Remedies[0].Steps = append(why.Remedies[0].Steps, why.Remedies[0].Steps[0])
	}
	why.Remedies = append(why.Remedies, why.Remedies[0])
	lines := strings.Split(strings.TrimSpace(Why(why, pipe, time.Time{})), "\n")
	same(t, len(lines), 4)
	same(t, lines[3], "Not shown: 10 more causes, 9 more steps, 1 more way to start it. See --all.")
}

func TestWhyCountsWhatItLeavesOut(t *testing.T) {
	why := client.Explanation{Summary: "sum is waiting.", Failures: make([]client.Failure, 20), MoreFailures: 40}
	for i := range 1000 {
		why.Blockers = append(why.Blockers, client.Blocker{Code: "DEPENDENCY", Message: fmt.Sprint("job part", i), WaitingHelps: i < 999})
	}
	short := Why(why, Screen{Height: 5}, time.Time{})
	for _, text := range []string{"job part0.", "job part999.", "998 more blockers like these", "59 more kinds of failure"} {
		same(t, strings.Count(short, text), 1)
	}
	same(t, strings.Count(WhyInFull(why, time.Time{}), "40 more kinds of failure"), 1)
}

func TestWhyFitsOneScreenWithEveryBlocker(t *testing.T) {
	why := client.Explanation{Summary: "big is waiting."}
	codes := []client.BlockerCode{client.BlockerCodeNodeUnavailable, client.BlockerCodeQueueLimit, client.BlockerCodeQuotaExceeded, client.BlockerCodeHeld}
	for i, code := range codes {
		blocker := client.Blocker{Code: code, Message: fmt.Sprint("blocker-", i, strings.Repeat(" long words", 8))}
		for i := range 2000 {
			blocker.Causes = append(blocker.Causes, client.Blocker{Message: fmt.Sprint("node-", i)})
		}
		why.Blockers = append(why.Blockers, blocker)
	}
	text := Why(why, Screen{Width: 80, Height: 24}, time.Time{})
	if rows := strings.Count(text, "\n"); rows >= 24 || !strings.Contains(text, "--all") {
		t.Errorf("%d rows, or no word of the rest:\n%s", rows, text)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if runewidth.StringWidth(line) > 80 {
			t.Errorf("too wide: %q", line)
		}
	}
	same(t, strings.Count(text, "blocker-"), len(codes))
	same(t, strings.Count(WhyInFull(why, time.Time{}), "node-"), 8000)
}

func TestTheLineWithTheErrorIsNeverCutOrLeftOut(t *testing.T) {
	errorLine := strings.Repeat("prefix ", 6) + "CUDA out of memory"
	tail := append([]string{errorLine}, strings.Fields(strings.Repeat("noise ", 9))...)
	why := client.Explanation{Summary: "train failed.", Failures: []client.Failure{{Node: "n1", Count: 1, InSummary: true, LogTail: tail, ErrorLine: errorLine}}}
	same(t, Why(why, Screen{Width: 46, Height: 5}, time.Time{}), `train failed.
It ran on n1. Its log ends:
  | prefix prefix prefix prefix prefix prefix 
  | CUDA out of memory
  | ...
  | noise
  | noise
Not shown: 7 more lines of logs. See --all.
`)
}
