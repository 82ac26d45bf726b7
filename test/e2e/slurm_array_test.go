package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// shows waits until a command prints some lines, in any order.
func (sh shell) shows(line string, want ...string) {
	sh.t.Helper()
	sh.await(`[ "$(` + line + ` | LC_ALL=C sort)" = '` + strings.Join(slices.Sorted(slices.Values(want)), "\n") + `' ]`)
}

func TestEachElementOfAnArrayOnSeveralNodesIsAJobOfItsOwn(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.dir.Write("job.sh", `#!/bin/sh
srun sh -c 'echo $SLURM_ARRAY_TASK_ID $SLURM_PROCID $SLURM_JOB_NODELIST' | sort
srun sh -c 'echo $SLURM_JOB_ID >> ids-$SLURM_ARRAY_TASK_ID'
`+sh.dir.Gate("go")+`
[ $SLURM_ARRAY_TASK_ID != 7 ]
`)
	sh.run("sbatch -N2 --array 3,5,7,9%2 job.sh")
	ids := sh.dir.AwaitLines("ids-5", 2)
	sh.dir.AwaitLines("ids-3", 2)
	sh.shows("squeue -h -o '%i %t %D %C %R'", "1_3 R 2 2 n[1-2]", "1_5 R 2 2 n[1-2]", "1_[7,9%2] PD 2 2 (JobArrayTaskLimit)")
	equal(t, "the element of each node's id", sh.run("squeue -h -o '%i %A' -j "+ids[0]), "1_5 "+ids[1]+"\n")

	s.Kill()
	s.Restart()
	sh.run("scontrol requeue 1_5")
	sh.dir.AwaitLines("ids-5", 4)
	sh.run("scancel 1_3")
	sh.dir.AwaitLines("ids-7", 2)
	sh.dir.Open("go")
	sh.shows("sacct -nXP -o jobid,state,nnodes | sed 's/ by [^|]*//'", "1_3|CANCELLED|2", "1_5|COMPLETED|2", "1_7|FAILED|2", "1_9|COMPLETED|2")
	contains(t, s.Do("logs", "1_9"), "9 0 n[1-2]\n9 1 n[1-2]\n")
	contains(t, s.Do("why", "1_7"), "element 1_7 failed")
	equal(t, "the tasks of an element", strings.Count(s.Do("tasks", "1_9"), "SUCCEEDED"), 2)
}

func TestElementsWaitForTheirCounterpartsAcrossARestart(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--local-cpus", "8")
	sh := slurmShell(s.Client)
	sh.run(`sbatch --array 1,3,5 --wrap 'until [ -e go$SLURM_ARRAY_TASK_ID ]; do sleep 0.05; done; [ $SLURM_ARRAY_TASK_ID != 3 ]'`)
	sh.run("sbatch --array 3,5 -d aftercorr:1 --wrap true; sbatch -d afterok:1_3 --kill-on-invalid-dep=yes --wrap true")
	sh.run("sbatch -d 'afterok:1_3?afterok:1_1' --wrap true; sbatch -d after:1+90 --wrap true; sbatch -W -d after:1_1 --wrap true")
	for _, jobs := range []string{"-t PD", "-j 2,3,4,5"} { // The engine lists the first, and the database the second.
		sh.shows("squeue -h -o '%i %E' "+jobs,
			"2_[3,5] aftercorr:1_*(unfulfilled)", "3 afterok:1_3(unfulfilled)",
			"4 afterok:1_3(unfulfilled)?afterok:1_1(unfulfilled)", "5 after:1_*+90(unfulfilled)")
	}

	sh.dir.Open("go5")
	sh.shows("sacct -nXP -j 2 -o jobid,state", "2_5|COMPLETED", "2_[3]|PENDING")
	s.Kill()
	s.Restart()
	contains(t, s.Do("tasks", "2_3"), "PENDING")
	contains(t, s.Do("why", "2_3"), "its counterpart, element 1_3, has yet to succeed")
	sh.dir.Open("go3")
	sh.shows("squeue -h -t all -j 2_3,3,4 -o '%i %T %r'",
		"2_3 PENDING DependencyNeverSatisfied", "3 CANCELLED DependencyNeverSatisfied", "4 PENDING Dependency")
	contains(t, s.Do("why", "3"), "was cancelled for a dependency that could no longer be met")
	sh.dir.Open("go1")
	s.Do("wait", "4")
	sh.run("scontrol update job=5 dependency=afterok:1_1")
	s.Do("wait", "5")
	sh.run("sbatch --array 3,5 -d aftercorr:1 --kill-on-invalid-dep=yes --wrap true")
	sh.shows("squeue -h -t all -j 7 -o '%i %T %r'", "7_5 COMPLETED None", "7_[3] CANCELLED DependencyNeverSatisfied")
	contains(t, sh.try("sbatch -d afterok:1_2 --wrap true").Stderr, "Job dependency problem")
}

func TestAJobThatCannotEndInTimeShowsItsDeadline(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run("sbatch --deadline now+1hour -t 2:00:00 --array 1-3 --wrap true; sbatch -H --deadline 2100-01-01 --nice=5 --exclusive -A My_Lab --wrap true")
	sh.shows("squeue -h -t all -j 1 -o '%i %t %R'", "1_[1-3] DL (DeadLine)")
	contains(t, s.Do("why", "1_2"), "no longer fitted before its deadline")
	contains(t, sh.run("scontrol show job 2"), "Nice=5 Account=My_Lab ", "Deadline=2100-01-01T00:00:00", "OverSubscribe=NO")
	contains(t, s.Do("why", "2"), "will miss the deadline")
}

func TestSqueueForgetsAJobThatEndedLongAgo(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run("sbatch -W --wrap true; sbatch -W --array 1-2 --wrap 'echo $SLURM_JOB_ID > id'; sbatch -H --wrap true")
	for _, line := range []string{"squeue -j 1", "squeue -j 2_1", "squeue -j 2_77", "squeue -j $(cat id)", "scontrol show job 1"} {
		sh.run(line)
	}

	database := rig.Must(pgx.Connect(t.Context(), s.Database()))
	defer database.Close(t.Context())
	rig.Must(database.Exec(t.Context(), `UPDATE job_states SET end_time = end_time - interval '6 minutes'`))
	for _, line := range []string{"squeue -j 1", "squeue -j 2_1", "squeue -t all -j $(cat id)", "scontrol show job 1"} {
		equal(t, line, sh.try(line), rig.Result{Code: 1, Stderr: "slurm_load_jobs error: Invalid job id specified\n"})
	}
	equal(t, "a list", sh.run("squeue -h -t all -j 1,2,3 -o %i"), "3\n")
	equal(t, "the record", sh.run("sacct -nXP -j 1 -o state"), "COMPLETED\n")
}

func TestAJobFileWaitsForOneTask(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	const group = `taskGroups: [{taskCount: 2, taskSpec: {runnables: [{script: {text: "exit $BATCH_TASK_INDEX"}}]}}]`
	s.Submit("first", group)
	s.Submit("second", group+"\ncandor: {after: [{job: first, task: 0}, {job: first, task: 1}]}")
	why := s.AwaitBlockers("second", model.DependencyNeverSatisfied)
	contains(t, why.Summary, "task 1 of job first was to succeed, but it failed")
	contains(t, s.Try(group+"\ncandor: {after: [{job: first, task: 2}]}", "submit", "-").Stderr, "job first has no task 2")
}
