package view

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/candor-batch/candor/openapi/client"
)

func TestWhyFollowsABlockerToItsRoot(t *testing.T) {
	const command = "candor device clear worker-1 npu-4"
	why := client.Explanation{
		Summary: "train is waiting.",
		Blockers: []client.Blocker{{
			Code: client.BlockerCodeGangUnschedulable, Message: "1 of 2 tasks fits", Resource: "npu",
			Needed: new(16.0), Available: new(15.0), Nodes: 1, ClearedBy: client.ActorAdmin, Fix: command,
			Causes: []client.Blocker{{Message: "worker-1 has 7 of 8", Causes: []client.Blocker{{Message: "npu-4 is \x1b[1munhealthy", Fix: command}}}},
		}},
		Remedies: []client.Remedy{{Starts: true, Steps: []client.Step{{By: client.ActorAdmin, Action: "repair worker-1", Command: command}}}},
	}
	same(t, Why(why, Screen{}, time.Time{}), `train is waiting.
  1 of 2 tasks fits [GANG_UNSCHEDULABLE; needs 16, 15 available; rules out 1 node; the admin can clear it]
    worker-1 has 7 of 8
      npu-4 is \x1b[1munhealthy
To start it (admin): repair worker-1, then
  candor device clear worker-1 npu-4
`)
}

func TestWhyCountsWhatItLeavesOut(t *testing.T) {
	why := client.Explanation{Summary: "sum is waiting.", Failures: make([]client.Failure, 20), MoreFailures: 40}
	for i := range 200 {
		why.Blockers = append(why.Blockers, client.Blocker{Code: "DEPENDENCY", Message: fmt.Sprint("job part", i), WaitingHelps: i < 199})
	}
	short := Why(why, Screen{Width: 80, Height: 5}, time.Time{})
	for _, text := range []string{"job part0 ", "job part199 ", "and 198 more of the same kinds", "and 59 more kinds of failure"} {
		same(t, strings.Count(short, text), 1)
	}
	same(t, strings.Count(Why(why, Screen{}, time.Time{}), "and 40 more kinds of failure"), 1)
}

func TestWhyFitsOneScreenWithEveryBlocker(t *testing.T) {
	why := client.Explanation{Summary: "big is waiting."}
	codes := []client.BlockerCode{client.BlockerCodeNodeUnavailable, client.BlockerCodeQueueLimit, client.BlockerCodeQuotaExceeded, client.BlockerCodeHeld}
	for _, code := range codes {
		blocker := client.Blocker{Code: code, Message: strings.Repeat("long words ", 8)}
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
	for _, code := range codes {
		same(t, strings.Count(text, string(code)), 1)
	}
	same(t, strings.Count(Why(why, Screen{}, time.Time{}), "node-"), 8000)
}
