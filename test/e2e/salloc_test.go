package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// awaitReason waits for a job's state and reason, as squeue shows them.
func (sh shell) awaitReason(job, want string) {
	sh.t.Helper()
	sh.await(`[ "$(squeue -h -t all -o '%T %r' -j ` + job + `)" = '` + want + `' ]`)
}

func awaitSaid(t *testing.T, p *rig.Process, text string) {
	t.Helper()
	rig.Eventually(t, "it says "+text, func() bool { return strings.Contains(p.Stderr(), text) })
}

func TestSallocRunsACommandBesideItsNodes(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	r := sh.try(`salloc -N2 -n2 -J probe sh -c 'echo $SLURM_JOB_ID $SLURM_JOB_NODELIST $SLURM_NTASKS; squeue -h -o "%j %T"; squeue -hs'`)
	equal(t, "the run", r, rig.Result{
		Stdout: "1 n[1-2] 2\nprobe RUNNING\n",
		Stderr: "salloc: Granted job allocation 1\nsalloc: Relinquishing job allocation 1\n",
	})
	exits(t, sh.try(`salloc -N2 sh -c 'exit 3'`), 3)
	sh.awaitReason("2", "FAILED NonZeroExitCode")
	equal(t, "the accounts", sh.run("sacct -nP -o jobid,jobname,state,exitcode"), "1|probe|COMPLETED|0:0\n2|interactive|FAILED|3:0\n")
	contains(t, s.Do("why", "2"), "its command exited with code 3")
	equal(t, "the files that are left", sh.run("ls"), "")

	// The flags that choose the server hold for the command too, and an inner allocation forgets the outer one's size.
	inner := `salloc -Q sh -c "echo \$SLURM_JOB_ID/\$SLURM_NTASKS"`
	equal(t, "the inner job", sh.run(`u=$CANDOR_URL k=$CANDOR_TOKEN; unset CANDOR_URL CANDOR_TOKEN; salloc --url $u --token $k -n1 `+inner), "4/\n")

	exits(t, sh.try(`salloc -K sh -c 'scancel $SLURM_JOB_ID; exec sleep 600'`), 1, "Job allocation 5 has been revoked.")
	limited := rig.Launch(t, sh.replacedBy("salloc -K sleep 600"))
	awaitSaid(t, limited, "Granted job allocation 6")
	s.Do("update", "6", "--max-run-duration", "1s")
	exits(t, limited.Wait(), 1, "Job 6 has exceeded its time limit")
	sh.awaitReason("6", "TIMEOUT TimeLimit")
}

func TestASignalReachesOnlyTheStepsOfAnAllocation(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	sh.run("salloc -Q --no-shell")
	step := rig.Launch(t, sh.replacedBy("srun --jobid=1 sh -c 'echo ready >&2; exec sleep 600'"))
	awaitSaid(t, step, "ready")
	exits(t, sh.try("scancel -b -s TERM 1"), 1, "no batch script")
	sh.run("scancel -f -s TERM 1")
	exits(t, step.Wait(), 143)
	equal(t, "a later step", sh.run("srun --jobid=1 echo alive"), "alive\n")
}

func TestSallocAtATerminalSaysWhyItWaits(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	exits(t, sh.try("salloc --no-shell --exclusive"), 0, "Granted job allocation 1")
	exits(t, sh.try("SLURM_EXIT_IMMEDIATE=9 salloc -I true"), 9, "Requested nodes are busy", "job 1")

	impatient := rig.InTerminal(t, sh.replacedBy("salloc"))
	impatient.Expect("job 2 queued and waiting for resources")
	impatient.Expect("taken by exclusive jobs: job 1")
	impatient.Type("\x03")
	exits(t, impatient.Wait(), 1, "Job allocation 2 has been revoked.")
	sh.awaitEnding("2", "CANCELLED|0:0")

	user := rig.InTerminal(t, sh.replacedBy("env SHELL=/bin/sh salloc --bell"))
	user.Expect("job 3 waits")
	sh.run("scancel 1")
	user.Expect("job 3 has been allocated resources")
	user.Expect("Granted job allocation 3\r\n\a")
	user.Type("sh -c 'echo job-$SLURM_JOB_ID; exec sleep 600'\r")
	user.Expect("job-3")
	user.Type("\x03")
	user.Expect("^C")
	user.Type("squeue -h -o is-%T; exit 5\r")
	user.Expect("is-RUNNING")
	exits(t, user.Wait(), 5, "Relinquishing job allocation 3")

	// A command that is no shell shares Ctrl-C with salloc, and decides what it means.
	tolerant := rig.InTerminal(t, sh.replacedBy(`salloc sh -c 'trap "squeue -h -o is-%T; exit" INT; echo ready; while :; do sleep 1; done'`))
	tolerant.Expect("ready")
	tolerant.Type("\x03")
	tolerant.Expect("is-RUNNING")
	tolerant.Expect("Relinquishing job allocation 4")

	closed := rig.InTerminal(t, sh.replacedBy("env SHELL=/bin/sh salloc"))
	closed.Expect("Granted job allocation 5")
	closed.Type("echo job-$SLURM_JOB_ID\r")
	closed.Expect("job-5")
	closed.Signal(syscall.SIGHUP)
	closed.Wait()
	sh.awaitReason("5", "CANCELLED None")
}

func TestAnAllocationIsReleasedWhenItsClientHasGone(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	exits(t, sh.try(`CANDOR_CLIENT_TIMEOUT=1h salloc sh -c 'kill -9 $PPID'; exit`), 137)
	sh.awaitReason("1", "TIMEOUT InactiveLimit")
	contains(t, s.Do("why", "--json", "1"), string(model.CauseClientGone))
	equal(t, "how often why names the client", strings.Count(s.Do("why", "1"), "client had gone"), 1)

	waiting := rig.Launch(t, sh.replacedBy("env CANDOR_CLIENT_TIMEOUT=1h salloc --hold true"))
	awaitSaid(t, waiting, "it is held")
	waiting.Kill()
	sh.awaitReason("2", "FAILED InactiveLimit")

	wire := rig.NewWire(t, "tcp", strings.TrimPrefix(s.Direct, "http://"))
	distant := rig.Launch(t, sh.replacedBy("env CANDOR_CLIENT_TIMEOUT=3s salloc -K --url http://"+wire.Address+" sleep 600"))
	awaitSaid(t, distant, "Granted job allocation 3")
	wire.Cut.Store(true)
	sh.awaitReason("3", "TIMEOUT InactiveLimit")
	wire.Cut.Store(false)
	exits(t, distant.Wait(), 1, "Job allocation 3 has been revoked.", "nothing was heard from it for 3s")
}

func TestAnAllocationOutlastsItsLeaderAndASuspendedClient(t *testing.T) {
	t.Parallel()
	leader, follower, both := pair(t)
	sh := slurmShell(both)
	client := rig.Launch(t, sh.replacedBy("env CANDOR_CLIENT_TIMEOUT=5s salloc sh -c '"+sh.dir.Gate("done")+"'"))
	awaitSaid(t, client, "Granted job allocation 1")
	client.Signal(syscall.SIGSTOP)
	t.Cleanup(func() { client.Signal(syscall.SIGCONT) })
	leader.Kill()

	// This job's client never speaks, so its end shows that more than the allocation's timeout has passed in the new term.
	rig.Eventually(t, "the follower leads", answers(follower.Client, "/candor/v1/nodes", 200))
	follower.Submit("clock", rig.Job("true", "candor: {hold: true, clientTimeout: 6s}"))
	follower.Await("clock", model.JobFailed)
	equal(t, "the allocation", sh.run("squeue -h -o %T -j 1"), "RUNNING\n")
	client.Signal(syscall.SIGCONT)
	sh.dir.Open("done")
	exits(t, client.Wait(), 0, "Relinquishing job allocation 1")
	sh.awaitReason("1", "COMPLETED None")
}

func TestAnExitCodeReachesAServerThatWasAway(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	sh := slurmShell(s.Client)
	client := rig.Launch(t, sh.replacedBy("salloc --url "+s.Direct+" sh -c '"+sh.dir.Gate("done")+"; exit 3'"))
	awaitSaid(t, client, "Granted job allocation 1")
	s.Kill()
	sh.dir.Open("done")
	exits(t, client.Wait(), 3, "the job is released once it does")
	s.Restart()
	sh.awaitEnding("1", "FAILED|3:0")
}

func TestAnAllocationEndsAsItsKilledCommandDidAndIsNotToBeRetried(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	r := sh.try(`salloc sh -c 'sbatch -d afterok:1 --wrap true; kill $$'`)
	exits(t, r, 1)
	lacks(t, r.Stderr, "revoked")
	sh.awaitEnding("1", "FAILED|0:15")
	contains(t, s.Do("why", "1"), "its command was killed by SIGTERM")
	sh.awaitReason("2", "PENDING DependencyNeverSatisfied")
	why := s.Do("why", "2")
	contains(t, why, "cannot be retried")
	lacks(t, why, "candor retry")
}
