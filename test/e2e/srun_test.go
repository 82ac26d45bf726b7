package e2e

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// twoNodes returns a shell beside the nodes n1 and n2, which have two CPUs each.
func twoNodes(t *testing.T, agentFlags ...string) shell {
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1", agentFlags...)
	s.Agent("n2", agentFlags...)
	return slurmShell(s.Client)
}

// batch runs a script as a job, and returns its output.
func (sh shell) batch(options, script string) string {
	sh.t.Helper()
	sh.dir.Write("job.sh", "#!/bin/bash\n"+script)
	r := sh.try("sbatch -Q -W -o job.out " + options + " job.sh")
	output := sh.run("cat job.out")
	if r.Code != 0 {
		sh.t.Fatalf("the job has exit code %d\n%s%s", r.Code, r.Stderr, output)
	}
	return output
}

func TestStepsTakeTurnsWithTheJobsGPUs(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	gpu := func(id string) string { return `{"id":"GPU-` + id + `-9","resource":"nvidia-l4","healthy":true}` }
	s.Agent("n1", "--cpus", "4", "--device-probe", "echo '["+gpu("aaaaaaaa")+","+gpu("bbbbbbbb")+"]'")
	sh := slurmShell(s.Client)
	sh.dir.Write("hold.sh", "echo $CUDA_VISIBLE_DEVICES/$SLURM_STEP_GPUS/$SLURM_GPUS_ON_NODE >> held; "+sh.dir.Gate("go"))
	output := sh.batch("-n4 --gres=gpu:2", `
echo script $CUDA_VISIBLE_DEVICES $SLURM_JOB_GPUS $CUDA_DEVICE_ORDER
for i in a b; do srun -n1 --exclusive --gres=gpu:1 sh hold.sh & done
until [ "$(cat held 2>/dev/null | wc -l)" = 2 ]; do sleep 0.05; done
sort held
srun -n1 --gres=none sh -c 'echo "none [$CUDA_VISIBLE_DEVICES]"'
srun -n1 --overlap printenv CUDA_VISIBLE_DEVICES
srun -n1 --gpus=1 --immediate true
srun -n1 --gpus=1 echo third 2> waiting &
until grep -qs 'nodes are busy' waiting; do sleep 0.05; done
echo freed; touch go; wait
srun -n2 --gpus-per-task=1 -l printenv CUDA_VISIBLE_DEVICES | sort
`)
	equal(t, "the output", output, `script 0,1 0,1 PCI_BUS_ID
0/0/1
1/1/1
none []
0,1
srun: error: Unable to create step for job 1: Requested nodes are busy
freed
third
0: 0
1: 1
`)
	// GPUs that have only come with a whole node do not make steps take turns.
	output = sh.batch("--exclusive", "srun -n1 srun -n1 --immediate printenv CUDA_VISIBLE_DEVICES")
	equal(t, "the output of the exclusive job", output, "0,1\n")
}

func TestSrunConnectsTheStreamsAndPreparesEachCopy(t *testing.T) {
	t.Parallel()
	output := twoNodes(t).batch("-N2 -n4", `
[ $SLURM_TASK_PID = $$ ] || echo the script lacks its id
echo in | srun -l --input 3 cat
echo kept | { srun --input none cat; cat; }
head -c 3000000 /dev/zero | srun -n2 wc -c
for i in 0 1; do echo file $i > in.$i; done
srun -n2 -i in.%t -o out.%t cat; srun -n2 -o out.%t --open-mode=append echo more; cat out.1
srun -n2 -o 1 printenv SLURM_PROCID
printf '0 echo first\n* echo rest %%t\n' > programs; srun -n2 --multi-prog programs | sort
srun -n2 -o 1 sh -c '[ $SLURM_TASK_PID = $$ ] && echo own pid'
(umask 027; ulimit -Ss 4000; ulimit -Sn 300; srun -n2 -o 1 bash -c 'umask; ulimit -s; ulimit -n')
printf '#!/bin/sh\necho export FROM=prolog\n' > before; printf '#!/bin/sh\ntouch after.$SLURM_PROCID\n' > after; chmod +x before after
srun -n2 -o 1 --task-prolog=./before --task-epilog=./after --epilog=echo printenv FROM; echo after.*
srun -n1 --export=NONE sh -c 'echo "[$HOME]"; scontrol show hostnames'
srun -n1 no-such-program; echo $?
`)
	equal(t, "the output", output, `3: in
kept
3000000
3000000
file 1
more
1
first
rest 1
own pid
0027
4000
300
prolog
printenv FROM
after.0 after.1
[]
n1
n2
slurmstepd: error: execve(): no-such-program: No such file or directory
srun: error: n1: task 0: Exited with exit code 2
2
`)
}

func TestSrunForwardsSignalsAndEndsSteps(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	sh.dir.Write("trap.sh", `trap 'echo $SLURMD_NODENAME got $1; exit' $1; echo >> ready.$1; while :; do sleep 0.05; done 2>/dev/null`)
	// The copies leave their input unread, which must not hold up a signal.
	output := sh.batch("-N2", `
for signal in USR1 USR2 TERM; do
  srun -o got bash trap.sh $signal < /dev/zero &
  until [ "$(cat ready.$signal 2>/dev/null | wc -l)" = 2 ]; do sleep 0.05; done
  kill -$signal $!; wait; grep got got | sort
done 2>/dev/null
srun --wait=1 sh -c '[ $SLURM_PROCID = 0 ] || exec sleep 600'; echo $?
srun -n1 -t 60 --signal=KILL@3599 sleep 600; echo $?
`)
	equal(t, "the output", output, `n1 got USR1
n2 got USR1
n1 got USR2
n2 got USR2
n1 got TERM
n2 got TERM
srun: First task exited 1s ago
srun: error: n2: task 1: Killed
137
srun: error: n1: task 0: Killed
137
`)
}

// pmiRank learns the node of the other of two ranks. The rank that its argument names aborts instead.
const pmiRank = `ask() { echo "$1" >&$PMI_FD; read -r answer <&$PMI_FD; }
ask 'cmd=init pmi_version=1 pmi_subversion=1'
[ "$1" = $PMI_RANK ] && echo 'cmd=abort exitcode=5' >&$PMI_FD && exit
ask "cmd=put key=$PMI_RANK value=$SLURMD_NODENAME"
ask cmd=barrier_in
ask "cmd=get key=$((1 - PMI_RANK))"
echo "$PMI_RANK ${answer##*=}"
ask cmd=finalize
`

func TestRanksMeetThroughPMIAcrossNodes(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	sh.dir.Write("rank.sh", pmiRank)
	output := sh.batch("-N2", "srun bash rank.sh | sort; srun bash rank.sh 1; echo $?")
	contains(t, output, "0 n2\n1 n1\n", "task 1 has aborted the MPI program", "\n5\n")
}

func TestSstatShowsWhatRunningStepsUse(t *testing.T) {
	t.Parallel()
	sh := twoNodes(t)
	sh.dir.Write("use.sh", `[ $SLURM_PROCID = 1 ] && held=$(head -c 20000000 /dev/zero | tr '\0' x); `+sh.dir.Gate("go"))
	sh.run(`sbatch -N2 --wrap 'srun true; srun bash use.sh; sstat -nP -j $SLURM_JOB_ID.batch -o jobid,ntasks'`)
	sh.await(`[ "$(sstat -nP -j 1 -o jobid,ntasks,maxrssnode,maxrsstask,nodelist)" = '1.1|2|n2|1|n[1-2]' ]`)
	sh.await(`[ "$(sstat -nP -j 1.1 -o maxrss --noconvert)" -gt 19000000 ]`)
	equal(t, "all steps", sh.run("sstat -a -j 1 -o JobID,NTasks%6"), "JobID        NTasks \n------------ ------ \n1.batch           1 \n1.1               2 \n")
	header, _, _ := strings.Cut(sh.run("sstat -P -j 1"), "\n")
	contains(t, header, "JobID|MaxVMSize|MaxVMSizeNode|", "|MinCPUTask|AveCPU|NTasks|")
	equal(t, "the last column", header[strings.LastIndex(header, "|"):], "|TRESUsageOutTot")
	exits(t, sh.try("sstat -j 1.0,99"), 0, "StepId=1.0 not found running", "couldn't get steps for job 99")
	exits(t, sh.try("sstat"), 1, "any jobs")
	sh.dir.Open("go")
	sh.await("grep -qx '1.batch|1' slurm-1.out")
}

func TestAScriptKeepsTheFunctionsThatItsSubmitterHasExported(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	sh.dir.Write("job.sh", "#!/bin/bash\ngreet $((SLURM_TASK_PID - $$)); srun bash -c 'greet step'\n")
	sh.run(`bash -c 'greet() { echo hello $1; }; export -f greet; sbatch -W -o out job.sh'`)
	equal(t, "the output", sh.dir.Lines("out"), []string{"hello 0", "hello step"})
}
