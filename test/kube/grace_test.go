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
	p.Submit("saves", rig.Job("trap 'sleep 7; echo saved; exit 0' TERM; echo started; sleep 600 & wait", small, "candor: {gracePeriod: 40s}"))
	p.awaitLog("saves", "started")
	equal(t, "the pod's grace period", *p.pods()[0].Spec.TerminationGracePeriodSeconds, 43)
	p.kubectl("delete", "pod", "--wait=false", p.Attempts("saves")[0].Node)
	p.failure("saves", model.CauseNodeLost, model.ExitNodeLost, "deleted")
	contains(t, p.Logs("saves"), "saved")
}
