//go:build real

package kube

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestATaskHasItsGracePeriodWhenItsPodIsDeleted(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	// The checkpoint takes longer than a pod has by default.
	const script = "trap 'sleep 7; touch /tmp/saved; until [ -e /tmp/go ]; do sleep 0.1; done; exit 0' TERM; echo started; sleep 600 & wait"
	p.Submit("saves", rig.Job(script, small, "candor: {gracePeriod: 40s}"))
	p.awaitLog("saves", "started")
	equal(t, "the pod's grace period", *p.pods()[0].Spec.TerminationGracePeriodSeconds, 43)
	pod := p.Attempts("saves")[0].Node
	p.kubectl("delete", "pod", "--wait=false", pod)
	p.kubectl("exec", pod, "-c", "agent", "--", "sh", "-c", "until [ -e /tmp/saved ]; do sleep 0.1; done")
	equal(t, "the job, while its task saves its work", p.Summary("saves").State, model.JobRunning)

	p.kubectl("exec", pod, "-c", "agent", "--", "sh", "-c", "(sleep 0.5; touch /tmp/go) >/dev/null 2>&1 &")
	p.failure("saves", model.CauseNodeLost, model.ExitNodeLost, "deleted")
}
