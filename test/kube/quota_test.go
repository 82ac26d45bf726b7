//go:build real

package kube

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

func TestAPodThatWaitsForANodeHoldsNothingOfItsQueue(t *testing.T) {
	t.Parallel()
	p := startPool(t)
	p.Apply("queues: [{name: default, limits: {cpus: 0.01}}]")
	awaitPod := func(job string, usedMilli int64) {
		t.Helper()
		rig.Eventually(t, "job "+job+" has the only pod", func() bool {
			pods := p.pods()
			isOthers := func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, job) }
			queue := rig.Get[struct{ Queues []model.QueueStatus }](p.Client, "/candor/v1/queues").Queues[0]
			return len(pods) == 1 && !slices.ContainsFunc(pods, isOthers) && queue.Used.CPUMilli == usedMilli
		})
	}
	p.Submit("picky", rig.Job("true", small, "candor: {nodeSelector: {row: nine}}"))
	p.AwaitBlockers("picky", model.NodeSelectorMismatch)
	awaitPod("picky", 0)

	p.Submit("plain", rig.Job("sleep 600", small))
	p.Await("plain", model.JobRunning)
	awaitPod("plain", 10)
	p.Do("cancel", "plain")
	awaitPod("picky", 0)

	p.kubectl("label", "node", node, "row=nine")
	p.Await("picky", model.JobSucceeded)
	p.awaitNoPods()
}
