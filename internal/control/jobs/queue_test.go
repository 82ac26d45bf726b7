package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

func TestAJobGetsTheRulesOfItsQueues(t *testing.T) {
	const sbatch = "slurm: {name: wrap, array: 0-2"
	for _, c := range []struct {
		caller            trust.Caller
		resources, fields string
		want              string
	}{
		{ada, "", "priority: 99", "priority 99, 2000 MiB by default"},
		{ada, "", "priority: 99, candor: {queue: night}", "priority 50, 2002 MiB by default, noted"},
		{root, "memoryMib: 7", "priority: 99, candor: {queue: night}", "priority 99, 7 MiB"},
		{lead, "cpuMilli: 500", "priority: 51, candor: {otherQueues: [night]}", "priority 50, 501 MiB by default, noted"},
		{ada, "cpuMilli: 3000, memoryMib: 1", "candor: {queue: night, " + sbatch + "}}", "priority 0, 3003 MiB by default, 1001 a CPU"},
		{ada, "memoryMib: 9", "candor: {queue: night, " + sbatch + ", memoryPerNode: 9}}", "priority 0, 9 MiB"},
		{ada, "memoryMib: 1", "candor: {queue: night, exclusive: true, " + sbatch + "}}", "priority 0, 1 MiB by default"},
	} {
		f := start(t)
		f.engine.config.Queues[1] = model.Queue{Name: "night", MaxPriority: new(50), DefaultMemoryMiBPerCPU: 1001}
		view, err := f.Submit(f.ctx, c.caller, named("job"), "", file("computeResource: {"+c.resources+"}", c.fields))
		if err != nil {
			t.Fatal(err)
		}
		d := &view.Stored.Demand
		got := fmt.Sprintf("priority %d, %d MiB", d.Priority, d.PerTask.MemoryMiB)
		if d.Defaults.Memory {
			got += " by default"
		}
		if perCPU := slurmspec.Of(d).MemoryPerCPU; perCPU > 0 {
			got += fmt.Sprintf(", %d a CPU", perCPU)
		}
		if len(view.Stored.Events) > 0 {
			got += ", noted"
		}
		if got != c.want || view.Spec.Batch.GetPriority() != int64(d.Priority) {
			t.Errorf("%s: got %q, and priority %d in the spec; want %q", c.fields, got, view.Spec.Batch.GetPriority(), c.want)
		}
	}
}

func TestEachMissingQueueIsAMistake(t *testing.T) {
	f := start(t)
	_, err := f.Submit(f.ctx, ada, named("job"), "", file("", "candor: {queue: dawn, otherQueues: [night, dusk]}"))
	for _, want := range []string{`no queue "dawn"`, "otherQueues[1]", `no queue "dusk"`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s is missing from: %v", want, err)
		}
	}
}

func TestAUnixUserIsNeededOnOwnNodesAndNotedElsewhere(t *testing.T) {
	person := ada
	person.UnixUser = "lovelace"
	for location, want := range map[string]string{"local": "[unix-user:lovelace] false", "us-central1": "[] true", "cluster": "[] true"} {
		job := start(t).mustSubmit(person, model.JobName{Project: "lab", Location: location}, plain)
		isNoted := strings.Contains(fmt.Sprint(job.Events), "Unix user lovelace is not applied")
		if got := fmt.Sprint(job.Demand.Features, isNoted); got != want || job.Demand.UnixUser != person.UnixUser {
			t.Errorf("in %s: got %q and the user %q, want %q", location, got, job.Demand.UnixUser, want)
		}
	}
}
