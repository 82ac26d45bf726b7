//go:build real

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/fakecompute"
	"github.com/candor-batch/candor/test/rig"
)

func TestFixesResumeANodeRemoveAReservationAndRetryADependency(t *testing.T) {
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker")
	s.Do("node", "drain", "worker", "--reason", "new fans")
	s.Apply("reservations: [{name: far, project: default, location: elsewhere, nodes: worker}]")
	s.Submit("first", rig.Job("[ -e "+f.File("fixed")+" ]"))
	s.Submit("second", rig.Job("true", "candor: {after: [{job: first, state: SUCCEEDED}]}"))
	b := signedIn(s, s.Token)
	b.press("first")
	b.press("Resume the node")
	b.see(".toast", "takes tasks again")
	b.press("Remove")
	b.press("Yes, change it")
	b.see(".heading", "Failed")
	f.Open("fixed")
	b.visit(jobPage + "second")
	b.press("Retry")
	b.see(".heading", "Succeeded")
}

func TestAVMShowsItsSetUpStep(t *testing.T) {
	cloud := rig.Must(fakecompute.New(fakecompute.World{}, fakecompute.Options{}))
	api := httptest.NewServer(cloud)
	t.Cleanup(api.Close)
	t.Cleanup(cloud.Close)
	s := rig.Start(t, "--no-local-node", "--cloud-poll", "100ms")
	s.Apply(fmt.Sprintf("pools: [{name: cloud, locations: [us-central1], gce: {project: ours, zones: [us-central1-a], endpoint: %q}}]", api.URL))
	s.Location = "us-central1"
	s.Submit("render", rig.Job("true"))
	rig.Eventually(t, "there is a VM", func() bool { return len(cloud.VMs()) == 1 })
	// The VM does not boot, so the test sends the reports that its start-up script would.
	vm := cloud.VMs()[0]
	script := s.Client
	for _, item := range vm.Resource.GetMetadata().GetItems() {
		if token := regexp.MustCompile(`(?m)^token=(.*)$`).FindStringSubmatch(item.GetValue()); token != nil {
			script.Token = token[1]
		}
	}
	for _, boot := range []string{"first", "second"} {
		script.Post("/candor/v1/machines:report", fmt.Sprintf(`{"name": %q, "bootId": %q, "step": "gpu-driver"}`, vm.Name, boot))
	}
	b := signedIn(s, s.Token)
	b.visit("cluster")
	b.see(`[data-label="Set-up step"]`, "gpu-driver after 1 reboot")
	b.press("render")
	b.see(".why", "gpu-driver")
	b.see(".timeline", "Machine starting")

	script.Post("/candor/v1/machines:report", fmt.Sprintf(`{"name": %q, "bootId": "second", "step": "gpu-driver", "error": "no headers"}`, vm.Name))
	b.see(".why", "VM set-up failed", "no headers")
	b.press("Task 0")
	b.see("main", "Attempt 0")
	equal(t, "the sections of a task that never started", b.text("h2"), "Attempts\nLog of attempt 0\nEvents")
}

func TestGPUUseIsDrawnBesideTheRequest(t *testing.T) {
	f := rig.NewFolder(t)
	smi := f.Write("nvidia-smi", `#!/bin/sh
case $1 in
*utilization*) echo "GPU-a, 10, 1024, 70"; echo "GPU-b, 30, 2048, 70";;
*) for gpu in a b; do echo "GPU-$gpu, 00000000:0$gpu:00.0, NVIDIA L4, 23034, P0, 0, No"; done;;
esac`)
	if err := os.Chmod(smi, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", f.Path+":"+os.Getenv("PATH"))
	s := rig.Start(t)
	s.Submit("train", rig.Job(f.Gate("never"), "candor: {devices: {nvidia-l4: 2}, profile: all, profileInterval: 1s}"))
	s.Await("train", model.JobRunning)
	b := signedIn(s, s.Token)
	b.visit(jobPage + "train/0")
	b.see("figcaption", "peak 20%", "peak 3 GiB")
	contains(t, b.text("figcaption"), "requested 100% of 2 × nvidia-l4")
}

func TestOwnQuotasShowWhileTheCloudHangs(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() }))
	t.Cleanup(api.Close)
	s := rig.Start(t)
	s.Apply("quotas: [{project: default, metric: CPUS, limit: 128}]")
	s.Apply(fmt.Sprintf("pools: [{name: cloud, locations: [us-central1], gce: {project: ours, zones: [us-central1-a], endpoint: %q}}]", api.URL))
	b := signedIn(s, s.Token)
	b.visit("cluster")
	b.see(`[data-label="Limit"]`, "128")
	b.see(`[role="note"]`, "cloud")
	if page := b.text("main"); strings.Contains(page, "There are no reservations") {
		t.Errorf("the page denies what the cloud has not told it:\n%s", page)
	}
}

func TestAPartOfTheClusterPageThatHangsHoldsUpNoOther(t *testing.T) {
	s := rig.Start(t)
	b := signedIn(s, s.Token)
	evaluate[bool](b, `() => {
		const send = fetch;
		fetch = (path, options) => (/machines|reservations/.test(path) ? new Promise(() => {}) : send(path, options));
		return true;
	}`)
	b.visit("cluster")
	b.see("main", "Ready", "(default)", "There are no quotas", "Loading…")
}

func TestAStoppedNodeIsDrainedAndResumedAsStopped(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Agent("worker").Stop()
	s.AwaitNode("worker", model.NodeStopped)
	b := signedIn(s, s.Token)
	b.visit("nodes/worker")
	b.seeOnly(`[data-label="State"]`, "✓Ready", "–Stopped")

	b.press("Drain")
	b.fill("Reason, which waiting jobs are told", "new fans")
	b.press("Yes, drain")
	b.see(".toast", "worker is stopped", "drained: new fans")
	b.see(".heading", "Stopped", "new fans")
	b.press("Resume")
	b.see(".toast", "takes no tasks while it is stopped: its agent was shut down.")
}

func TestAMissingDeviceIsCleared(t *testing.T) {
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	const first, second = `{id: fpga0, resource: example.com/fpga, healthy: true}`, `{id: fpga1, resource: example.com/fpga, healthy: true}`
	s.Agent("worker", "--device-probe", "cat "+f.Write("devices", "["+first+", "+second+"]"))
	b := signedIn(s, s.Token)
	b.visit("nodes/worker")
	b.seeOnly(`[data-label="Device"]`, "fpga0", "fpga1")
	if err := os.Rename(f.Write("fewer", "["+first+"]"), f.File("devices")); err != nil {
		t.Fatal(err)
	}
	b.see(`[data-label="Fault"]`, "MISSING")
	b.press("Clear")
	b.press("Yes, clear")
	b.see(".toast", "fpga1 was missing, and is forgotten.")
	b.seeOnly(`[data-label="Device"]`, "fpga0")
}

func TestANodeSaysForWhichJobItIsHeld(t *testing.T) {
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("worker")
	s.Submit("small", rig.Job(f.Gate("never"), "maxRunDuration: 3600s"))
	s.Await("small", model.JobRunning)
	s.Submit("big", rig.Job("true", "computeResource: {cpuMilli: 2000, memoryMib: 16}"))
	b := signedIn(s, s.Token)
	b.visit("cluster")
	b.see(`[data-label="State"]`, "held for big, which is to start by")
	b.press("worker")
	b.see(".heading", "held for big")
}
