package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// replacedBy is a shell that becomes a command, which so gets the signals that are sent to it.
func (sh shell) replacedBy(line string) *exec.Cmd {
	cmd := rig.Command("sh", "-c", "exec "+line)
	cmd.Dir = sh.dir.Path
	cmd.Env = append(cmd.Env, sh.env...)
	return cmd
}

func (sh shell) awaitEnding(job, stateAndCode string) {
	sh.t.Helper()
	sh.await(`[ "$(sacct -XnP -j ` + job + ` -o state,exitcode)" = '` + stateAndCode + `' ]`)
}

func TestSrunOutsideAJobMakesOneForItsStep(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	equal(t, "the copies", sh.run(`srun -N2 -n4 -t5 -J own sh -c 'echo $SLURM_PROCID $SLURMD_NODENAME $SLURM_JOB_ID $SLURM_JOB_NAME $PWD' | sort`),
		strings.ReplaceAll("0 n1 1 own .\n1 n1 1 own .\n2 n2 1 own .\n3 n2 1 own .\n", ".", sh.dir.Path))
	equal(t, "the job", sh.run("sacct -XnP -j 1 -o jobname,state,timelimit,ncpus"), "own|COMPLETED|00:05:00|4\n")

	exits(t, sh.try("srun sh -c 'exit 3'"), 3, "task 0: Exited with exit code 3")
	sh.awaitEnding("2", "FAILED|3:0")
	exits(t, sh.try("srun sh -c 'kill -9 $$'"), 137, "task 0: Killed")
	sh.awaitEnding("3", "FAILED|0:9")
	equal(t, "the input", sh.run("head -c 3000000 /dev/zero | srun -N2 wc -c"), "3000000\n3000000\n")
	equal(t, "the output", sh.run("srun -w n2 head -c 30000000 /dev/zero | wc -c"), "30000000\n")
	equal(t, "what head takes", sh.run("srun yes | head -1; squeue -h"), "y\n")
	equal(t, "the listed hosts", sh.run("srun -l -m arbitrary -w n2,n1,n2 printenv SLURMD_NODENAME | sort"), "0: n2\n1: n1\n2: n2\n")
	equal(t, "a step within", sh.run("srun -N2 -o 1 srun --overlap -w n1 -n1 printenv SLURMD_NODENAME"), "n1\n")

	exits(t, sh.try("srun --pty true"), 0, "disregarding --pty")
	exits(t, sh.try("srun --test-only true"), 0, "to start at")
	exits(t, sh.try("srun -p none true"), 1, "Unable to allocate resources: Invalid partition name")
	exits(t, sh.try("srun -H --mpi=other true"), 1, "Invalid MPI type")
	equal(t, "the queue", sh.run("squeue -h"), "")
}

func TestRanksMeetThroughPMIFromOutsideTheirJob(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	sh.dir.Write("rank.sh", pmiRank)
	equal(t, "what the ranks have learnt", sh.run("srun -N2 bash rank.sh | sort"), "0 n2\n1 n1\n")
}

func TestAStepFromOutsideGetsTheCallersVariablesButNotTheToken(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	laptop := `program=$(command -v srun); MINE=yes COPY="Bearer $CANDOR_TOKEN" USER=visitor HOME=/Users/visitor TMPDIR=/var/folders/x PATH=/opt/homebrew/bin "$program" `
	env := "\n" + sh.run(laptop+`-o out env; cat out`)
	contains(t, env, "\nMINE=yes\n", "\nTMPDIR=/tmp\n", ":/opt/homebrew/bin:", "\nSLURM_JOB_ID=1\n", "\nSLURM_JOB_UID=", "\nHOME=")
	lacks(t, env, "COPY", "visitor", "ENVIRONMENT=BATCH")
	lacks(t, s.Do("describe", "1", "--json"), "MINE", s.Token)

	// The output is masked, so the step itself looks for the token.
	sh.dir.Write("token", s.Token)
	exits(t, sh.try(`srun --export=ALL,CANDOR_TOKEN,NAMED=$CANDOR_TOKEN sh -c 'env | grep -cFf token; squeue -h -o %j'`), 0, "0\nsh\n", "NAMED is not passed on")
	contains(t, sh.run("srun printenv CANDOR_TOKEN"), strings.Repeat("*", 32))
	equal(t, "without any", sh.run(`MINE=yes srun --export=NONE sh -c 'echo "[$MINE]" $SLURM_NTASKS'`), "[] 1\n")
}

func TestAStepRunsInItsJobsFolderIfTheNodeLacksTheCallers(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	// The folder goes while the job is held, and so before the node looks for it.
	sh.run("mkdir mine")
	p := rig.Launch(t, sh.replacedBy(`sh -c 'cd mine; exec srun --hold sh -c "touch file; ls"'`))
	sh.await("squeue -h | grep -q .")
	sh.run("rmdir mine; scontrol release 1")
	exits(t, p.Wait(), 0, "job 1 waits", "cannot enter "+sh.dir.File("mine"), "the job's own folder", "file\n")
	exits(t, sh.try("srun --chdir=/no/such/folder true"), 2, "cannot enter the folder /no/such/folder")
}

func TestSrunJoinsARunningJob(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.run(`sbatch -N2 -n4 --wrap 'srun sh -c "echo >> busy; exec sleep 600"'; sbatch -a 3-4 --wrap 'sleep 600'`)
	sh.await(`[ $(wc -l < busy) = 4 ]`)
	equal(t, "the copies", sh.run("srun --jobid=1 --overlap -l printenv SLURMD_NODENAME | sort"), "0: n1\n1: n2\n")
	equal(t, "from another job", sh.run("SLURM_JOB_ID=9 SLURM_NTASKS=3 SLURM_CPUS_PER_TASK=7 srun --jobid=1 --overlap printenv SLURM_JOB_ID"), "1\n1\n")
	exits(t, sh.try("srun --jobid=1 -I true"), 1, "Requested nodes are busy")
	exits(t, sh.try("srun --jobid=2_3 true"), 1, "Job is pending execution")
	exits(t, sh.try("srun --jobid=99 true"), 1, "Invalid job id specified")

	interrupted := rig.Launch(t, sh.replacedBy("srun --jobid=1 true"))
	rig.Eventually(t, "srun says why it waits", func() bool { return strings.Contains(interrupted.Stderr(), "--overlap shares") })
	interrupted.Signal(syscall.SIGINT)
	exits(t, interrupted.Wait(), 130)

	cancelled := rig.Launch(t, sh.replacedBy("srun --jobid=1 --overlap sh -c 'echo >> joined; exec sleep 600'"))
	sh.await(`[ $(wc -l < joined) = 2 ]`)
	sh.run("scancel 1")
	exits(t, cancelled.Wait(), 143, "CANCELLED AT", "n1: task 0: Terminated", "n2: task 1: Terminated")
	exits(t, sh.try("srun --jobid=1 true"), 1, "Slurm job 1 has expired")

	sh.await(`[ $(squeue -h -t R | wc -l) = 2 ]`)
	equal(t, "the element", sh.run("srun --jobid=2_4 printenv SLURM_ARRAY_TASK_ID"), "4\n")
	exits(t, sh.try("srun --jobid=2 true"), 1, "name one of its elements, as in 2_3")
	sh.run("scancel 2")
}

func TestStepsUnderSallocInheritItsCounts(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	output := sh.run(`salloc -Q -N2 -n4 sh -c 'srun printenv SLURMD_NODENAME | sort; srun -n1 printenv SLURM_STEP_ID SLURM_JOB_ID'`)
	equal(t, "the output", output, "n1\nn1\nn2\nn2\n1\n1\n")
}

func TestAJobOfSrunsEndsWithIt(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	start := func(name string) *rig.Process {
		p := rig.Launch(t, sh.replacedBy(`srun bash -c 'trap "touch warned" USR1; echo $$ > `+name+`; while :; do sleep 0.05; done'`))
		sh.await("test -s " + name)
		return p
	}
	p := start("first")
	p.Signal(syscall.SIGUSR1)
	sh.await("test -e warned")
	p.Signal(syscall.SIGTERM)
	exits(t, p.Wait(), 143, "Terminated")
	equal(t, "the queue", sh.run("squeue -h"), "")

	start("second").Signal(syscall.SIGKILL)
	sh.await(`! kill -0 $(cat second) && [ -z "$(squeue -h)" ]`)
}

func TestSrunLendsItsTerminalToTheFirstCopy(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	screen := rig.InTerminal(t, sh.replacedBy("srun -N2 --pty bash --norc"))
	rig.Eventually(t, "the terminal is raw", screen.IsRaw)
	screen.Type("echo $((6*7)) $SLURM_PROCID $TERM $(stty size)\r")
	screen.Expect("42 0 xterm 24 80")
	screen.Resize(30, 100)
	screen.Type("until [ \"$(stty size)\" = '30 100' ]; do sleep 0.05; done; echo resized$?\r")
	screen.Expect("resized0")
	screen.Type("sh -c 'echo sleeping$?; exec sleep 600'\r")
	screen.Expect("sleeping0")
	screen.Type("\x03")
	screen.Expect("^C")
	screen.Type("echo interrupted$?\r")
	screen.Expect("interrupted130")

	// Within the job, srun reaches the other node directly.
	screen.Type("PS1='inner$SLURM_STEP_ID ' srun --overlap -w n2 -n1 --pty bash --norc\r")
	screen.Expect("inner1 ")
	screen.Resize(40, 120)
	screen.Type("until [ \"$(stty size)\" = '40 120' ]; do sleep 0.05; done; echo on $SLURMD_NODENAME; exit 5\r")
	screen.Expect("on n2")
	screen.Expect("n2: task 0: Exited with exit code 5\r\n")
	screen.Type("exit 7\r")
	exits(t, screen.Wait(), 7, "n1: task 0: Exited with exit code 7\r\n")
	equal(t, "the terminal is restored", screen.IsRestored(), true)
	sh.awaitEnding("1", "FAILED|7:0")
}

func TestAShellOfSrunsIsHungUpWithIt(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	screen := rig.InTerminal(t, sh.replacedBy("srun --pty bash --norc"))
	screen.Type("echo $((6*7))\r")
	screen.Expect("42")
	screen.Signal(syscall.SIGTERM)
	exits(t, screen.Wait(), 129, "Hangup")
	equal(t, "the terminal is restored", screen.IsRestored(), true)

	// What a command writes just before it exits is shown in full.
	screen = rig.InTerminal(t, sh.replacedBy("srun --pty seq 50000"))
	exits(t, screen.Wait(), 0)
	equal(t, "the lines", strings.Count(screen.Stdout(), "\r\n"), 50000)
}

func TestAShellOfSrunsHasTheGracePeriodOfItsCancelledJob(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	screen := rig.InTerminal(t, sh.replacedBy("srun --pty bash --norc"))
	screen.Type("echo $((6*7))\r")
	screen.Expect("42")
	sh.run("scancel 1")
	screen.Expect("CANCELLED AT")
	screen.Type("echo saved$?; exit 4\r")
	exits(t, screen.Wait(), 4, "saved0")
	equal(t, "the terminal is restored", screen.IsRestored(), true)
	sh.awaitReason("1", "CANCELLED None")
}

func TestSrunRunsInTheBackgroundOfATerminal(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	screen := rig.InTerminal(t, sh.replacedBy("bash --norc"))
	screen.Type("srun sh -c 'echo started$?; read word; echo got $word' &\r")
	screen.Expect("started0")
	screen.Type("jobs; fg\r")
	screen.Expect("Running")
	screen.Expect("word'\r\n")
	screen.Type("it\r")
	screen.Expect("got it")
}

func TestSrunSaysWhyItsStepWasCutShort(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	agentCommand := s.AgentCommand("n1")
	agent := rig.Launch(t, agentCommand)
	sh := slurmShell(s.Client)
	start := func(name string) *rig.Process {
		p := rig.Launch(t, sh.replacedBy(`srun -t5 sh -c 'echo $$ > `+name+`; exec sleep 600'`))
		sh.await("test -s " + name)
		return p
	}
	p := start("first")
	s.Do("update", "1", "--max-run-duration", "1s")
	exits(t, p.Wait(), 143, "*** STEP 1.0 ON n1 CANCELLED AT", "DUE TO TIME LIMIT ***")
	sh.awaitEnding("1", "TIMEOUT|0:0")

	p = start("second")
	agent.Signal(syscall.SIGUSR2)
	exits(t, p.Wait(), 1, "n1: the step has ended early", "lost its connection to the task's node")
	sh.await("! kill -0 $(cat second)")
	agent.Wait()
	rig.Launch(t, rig.Again(agentCommand))
	sh.awaitEnding("2", "FAILED|1:0")
}

func TestSrunWaitsForAJobThatHasItsNodeButHasNotStarted(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	agent := s.Agent("n1")
	sh := slurmShell(s.Client)
	agent.Signal(syscall.SIGSTOP)
	defer agent.Signal(syscall.SIGCONT)
	sh.run("sbatch --wrap 'sleep 600'")
	sh.await("squeue -h -t R | grep -q .")
	p := rig.Launch(t, sh.replacedBy("srun --jobid=1 echo joined"))
	rig.Eventually(t, "srun says why it waits", func() bool { return p.Exited() || strings.Contains(p.Stderr(), "waiting for job 1") })
	agent.Signal(syscall.SIGCONT)
	exits(t, p.Wait(), 0, "joined\n")
	sh.run("scancel 1")
}
