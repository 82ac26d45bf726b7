package e2e

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// checkpoints is a script whose checkpoint takes longer than the default grace period, and ends when the test says.
func checkpoints(f rig.Folder) string {
	return "save() { sleep 3; echo yes >> " + f.File("saving") + "; " + f.Gate("go") + "; echo saved; exit 0; }\n" +
		"trap save TERM; echo yes >> " + f.File("started") + "; sleep 600 & wait"
}

func TestACancelledTaskHasItsGracePeriod(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	s.Submit("own", rig.Job(checkpoints(f), "computeResource: {cpuMilli: 100, memoryMib: 16}", "candor: {gracePeriod: 10 min}"))
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", "#!/bin/sh\n"+checkpoints(f))
	sh.run("sbatch job.sh")
	f.AwaitLines("started", 2)

	s.Do("cancel", "--no-wait", "own")
	sh.run("scancel 2")
	f.AwaitLines("saving", 2)
	contains(t, s.Why("own").Summary, "is being stopped", "a grace period of 10m")
	contains(t, s.Do("describe", "own"), "gracePeriod: 600s")
	equal(t, "Slurm's state", sh.run("squeue -h -j 2 -o %T"), "COMPLETING\n")

	f.Open("go")
	s.Await("own", model.JobCancelled)
	contains(t, s.Logs("own"), "saved\n")
	sh.await("grep saved slurm-2.out")
}
