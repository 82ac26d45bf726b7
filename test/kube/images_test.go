//go:build real

package kube

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestEachJobsPodsRunOneFreshDigest(t *testing.T) {
	t.Parallel()
	p, registry := startPool(t), rig.StartRegistry(t, "")
	job := func(script string) string {
		return rig.Job("", small, runnables(fmt.Sprintf("{container: {imageUri: %q, entrypoint: sh, commands: [-c, %q]}}", registry.Image(), script)))
	}
	awaitEvent := func(id, text string) {
		rig.Eventually(t, id+" has the event "+text, func() bool { return strings.Contains(p.Events(id), text) })
	}
	first := registry.Push("one")
	p.Submit("long", job("echo $VERSION; sleep 600"))
	p.awaitLog("long", "one\n")
	awaitEvent("long", first)

	second := registry.Push("two")
	p.Submit("fresh", job("echo $VERSION; sleep 600"))
	p.awaitLog("fresh", "two\n")
	awaitEvent("fresh", second)

	p.Post(p.JobPath("long")+":cancel", "")
	p.Post(p.JobPath("fresh")+":cancel", "")
	p.awaitNoPods()
	p.Do("retry", "long")
	rig.Eventually(t, "the new pod runs the job's digest", func() bool { return strings.Count(p.Logs("long"), "one\n") == 2 })
	p.Post(p.JobPath("long")+":cancel", "")

	registry.Stop()
	p.Submit("offline", job("echo $VERSION; sleep 600"))
	p.awaitLog("offline", "two\n")
	awaitEvent("offline", "because it could not be pulled again")
	p.Post(p.JobPath("offline")+":cancel", "")
	p.awaitNoPods()
}
