package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// hears is a script that notes its start and each SIGUSR1 in files, and succeeds at SIGUSR2.
func hears(f rig.Folder, who string) string {
	return `trap "echo ` + who + ` >> ` + f.File("heard") + `" USR1; trap "exit 0" USR2; echo x >> ` + f.File("ready") + `; while :; do sleep 0.05; done`
}

func TestASignalIsDeliveredOnceAndRecorded(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	f := rig.NewFolder(t)
	s.Submit("train", rig.Job(hears(f, "$BATCH_TASK_INDEX"), "taskCount: 2", "computeResource: {cpuMilli: 100, memoryMib: 16}"))
	f.AwaitLines("ready", 2)
	s.Do("signal", "train", "usr1", "--task", "1")
	f.AwaitLines("heard", 1)

	s.Kill()
	s.Restart()
	s.Do("signal", "train", "SIGUSR2")
	s.Await("train", model.JobSucceeded)
	equal(t, "the tasks that heard it", f.Lines("heard"), []string{"1"})
	contains(t, s.Events("train"), "Task 1 is sent SIGUSR1 by admin.", "Tasks 0-1 are sent SIGUSR2 by admin.")
	contains(t, s.Do("audit"), "signalJob")
	exits(t, s.Try("", "signal", "train", "USR1"), 2, "no running task")
	exits(t, s.Try("", "signal", "train", "USR3"), 2, "is no signal")
	refused(t, member(s.Client, "ada", "default"), http.MethodPost, controlPath(s.Client, 1, "signal"), `{"signal": "HUP"}`, http.StatusForbidden, "only such an admin")
}

func TestANewTimeLimitAndItsWarningReachANodeThatWasAway(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	command := s.AgentCommand("n1")
	agent := rig.Launch(t, command)
	f := rig.NewFolder(t)
	s.Submit("train", rig.Job(hears(f, "warned"), "maxRunDuration: 2h", "candor: {warnSignal: {signal: USR1, before: 1h}}"))
	f.AwaitLines("ready", 1)
	agent.Signal(syscall.SIGUSR2) // The task runs on.
	agent.Wait()
	s.Do("update", "train", "--max-run-duration", "-90m")
	s.Kill()
	s.Restart()
	rig.Launch(t, rig.Again(command))
	f.AwaitLines("heard", 1)

	s.Do("update", "train", "--max-run-duration", "1ms")
	s.Await("train", model.JobFailed)
	equal(t, "the cause", s.Attempts("train")[0].Outcome.Cause, model.CauseTaskTimeout)
	equal(t, "the warnings", f.Lines("heard"), []string{"warned"})
	contains(t, s.Events("train"), "Job is updated by admin: maxRunDuration from 2h to 30m.")

	s.Do("retry", "train")
	s.Await("train", model.JobFailed)
	equal(t, "the limit of a retry", s.Attempts("train")[1].Outcome.Limit.String(), "0.001s")
}

func TestAnUpdateShowsEverywhere(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("queues: [{name: short, maxRunDuration: 1h, maxPriority: 10, default: true}, {name: long}]")
	sh := slurmShell(s.Client)
	sh.run(`sbatch -H -t 10 -a 1-4 --wrap 'echo $SLURM_JOB_PARTITION $SLURM_JOB_NAME >> ran'`)
	exits(t, s.Try("", "update", "1", "--max-run-duration", "2h"), 2, "above 1h, the maxRunDuration of queue short")
	exits(t, s.Try("", "update", "1"), 2, "say what to change")
	s.Do("update", "1", "--max-run-duration", "2h", "--queue", "long", "--priority", "7")
	contains(t, s.Do("describe", "1"), "maxRunDuration: 7200s", "queue: long", "priority: \"7\"")
	contains(t, s.Do("jobs", "--filter", "queue=long AND priority=7"), "wrap-")

	sh.run("scontrol update jobid=1 timelimit=+5 JobName=renamed Comment='a b' ArrayTaskThrottle=2; scontrol update job 1 TimeLimit-=1")
	equal(t, "squeue's row", sh.run("squeue -h -o '%i %P %l %j %k'"), "1_[1-4%2] long 2:04:00 renamed a b\n")
	exits(t, sh.try("scontrol update JobId=1 TimeLimit=+UNLIMITED"), 1, "Invalid TimeLimit value")
	sh.dir.Write("endless.json", rig.Job("true", "candor: {queue: long, warnSignal: {signal: USR1}}"))
	contains(t, s.Do("check", sh.dir.File("endless.json")), "The warning signal is not applied")
	exits(t, sh.try("scontrol update JobId=1 Partition=zz"), 1, "Invalid partition name specified for job 1")
	exits(t, sh.try("scontrol update JobId=1 NumCPUs=2"), 1, "Update of this parameter is not supported: NumCPUs=2")
	exits(t, sh.try("scontrol update JobId=1_2 Nice=1"), 1, "Only a whole array")
	exits(t, sh.try("scontrol update JobId=9 Nice=1"), 1, "Invalid job id specified for job 9")

	sh.run("sbatch -d afternotok:1 --wrap 'echo freed >> ran'; scontrol update JobId=1 Priority=3")
	s.Do("wait", "1")
	exits(t, sh.try("scontrol update JobId=1 Nice=1"), 1, "Job has already finished for job 1")
	sh.run("scontrol update JobId=2 Dependency=afterok:1")
	s.Do("wait", "2")
	equal(t, "what ran", sh.dir.Lines("ran")[3:], []string{"long renamed", "freed"})
}

func TestScancelSignalsStepsOrTheBatchShell(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.dir.Write("step.sh", hears(sh.dir, "$1-$SLURMD_NODENAME"))
	sh.dir.Write("job.sh", "#!/bin/sh\n(srun -N2 -n2 sh step.sh step; echo $? > step-ended) &\n"+hears(sh.dir, "batch"))
	sh.run("sbatch -N2 -t 120 --signal=USR1@3600 job.sh; sbatch -H --wrap true")
	sh.dir.AwaitLines("ready", 3)
	heard := func(count int) string {
		sh.dir.AwaitLines("heard", count)
		return strings.Join(strings.Fields(sh.run("sort heard; rm heard")), " ")
	}
	sh.run("scancel -s USR1 1")
	equal(t, "without an option", heard(2), "step-n1 step-n2")
	sh.run("scancel -b --signal=10 1")
	equal(t, "with -b", heard(1), "batch")
	sh.run("scancel -s USR1 1.0")
	equal(t, "for one step", heard(2), "step-n1 step-n2")
	sh.run("scontrol update JobId=1 TimeLimit=30")
	equal(t, "the warning", heard(2), "step-n1 step-n2")

	exits(t, sh.try("scancel -s NONE 1"), 1, "Unknown job signal: NONE")
	exits(t, sh.try("scancel -s USR1 2"), 228, "try again later")
	exits(t, sh.try("scancel -s USR1 9"), 1, "Invalid job id specified")
	exits(t, sh.try("scancel 1.7"), 225, "Kill job error on job step id 1")
	sh.await("squeue -hs | grep -q ' 1.0 '")
	sh.run("scancel 1.0")
	equal(t, "the cancelled step's exit code", sh.dir.AwaitLines("step-ended", 1), []string{"137"})
	sh.run("scancel -f -s USR2 1")
	s.Do("wait", "1")
}

func TestAnElementCheckpointsAndRequeuesItself(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", `#!/bin/sh
echo "restart ${SLURM_RESTART_COUNT:-0}"
if [ $SLURM_ARRAY_TASK_ID = 3 ] || [ -n "$SLURM_RESTART_COUNT" ]; then exit 0; fi
trap : TERM
trap 'scontrol requeue ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID; echo "exit code $?"; exit 255' USR1
while :; do sleep 0.05; done
`)
	sh.run("sbatch -W -a 3,5 -t 10 --signal=B:USR1@3600 --open-mode=append job.sh")
	equal(t, "the other element", sh.dir.Lines("slurm-1_3.out"), []string{"restart 0"})
	contains(t, sh.run("cat slurm-1_5.out"), "restart 0\n", "exit code 0\n", "restart 1\n")

	sh.run("sbatch --wrap 'echo x >> began; sleep 600'")
	sh.dir.AwaitLines("began", 1)
	sh.run("scontrol requeuehold 2")
	sh.await("squeue -h -j 2 -o '%T %r' | grep -q 'PENDING JobHeld'")
	contains(t, sh.run("cat slurm-2.out"), "DUE TO JOB REQUEUE ***")
	sh.run("scontrol release 2")
	sh.dir.AwaitLines("began", 2)
}

func TestAFilterCancelsAWorkflow(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	const label = "labels: {flow: a}"
	s.Submit("first", rig.Job("sleep 600", label))
	s.Submit("cleanup", rig.Job("echo x > "+f.File("ran"), label, "dependencies: [{items: {first: FINISHED}}]"))
	s.Submit("other", rig.Job("true", "candor: {hold: true}"))
	s.Await("first", model.JobRunning)

	exits(t, s.Try("", "cancel", "--filter", ""), 2, "would cancel every job")
	exits(t, s.Try("", "cancel", "--filter", "colour=red"), 2, "cannot filter by")
	exits(t, s.Try("", "cancel", "other", "--filter", "labels.flow=a"), 2, "either jobs or --filter")
	exits(t, s.Try("", "cancel", "--filter", "labels.flow=a"), 0, "cancelled 2 jobs")
	s.Await("first", model.JobCancelled)
	s.Await("cleanup", model.JobCancelled)
	equal(t, "the other job", s.Summary("other").State, model.JobQueued)
	equal(t, "what the dependant did", len(f.Lines("ran")), 0)
	contains(t, s.Events("cleanup"), "Job is cancelled by admin.")
	exits(t, s.Try("", "cancel", "--filter", "labels.flow=a"), 0, "cancelled 0 jobs")
}
