package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

const twoGPUs = `echo '[{"id":"0","resource":"nvidia-l4","healthy":true},{"id":"1","resource":"nvidia-l4","healthy":true}]'`

func TestAnAccountThatIsNoProjectLabelsTheJob(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.run(`sbatch -W -A Lab_7 --wrap 'echo $SLURM_JOB_ACCOUNT'; sbatch -W -A genomics --wrap 'echo $SLURM_JOB_ACCOUNT'`)
	equal(t, "what the jobs see", sh.run("cat slurm-1.out slurm-2.out"), "Lab_7\ngenomics\n")
	sh.run("unset CANDOR_PROJECT; CANDOR_TOKEN=" + s.NewToken("ada", "submitter", "lab") + " sbatch -H -A def-smith --wrap true")
	for number, want := range map[string][]string{"1": {"projects/default/", "Lab_7"}, "2": {"projects/genomics/"}, "3": {"projects/lab/", "def-smith"}} {
		contains(t, s.Do("describe", "--json", number), want...)
	}
	equal(t, "the accounts", sh.run("squeue -ht all -S i -o %a"), "Lab_7\ngenomics\ndef-smith\n")
}

func TestOnlyAJobThatCanNeverFitIsRefused(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	sh := slurmShell(s.Client)
	sh.run("sbatch -N2 -c4 --wrap true") // No node has joined yet.
	s.Agent("small", "--label", "rack=r1")
	large := s.Agent("large", "--cpus", "8", "--label", "rack=r2", "--device-probe", twoGPUs)
	s.Apply("queues: [{name: little, nodes: small}]\nreservations: [{name: Course_A, nodes: small}]")
	large.Stop()
	for _, options := range []string{"-c8", "-N2", "--gpus=2", "-w large", "-p little,default -c8", "--reservation Course_A"} {
		sh.run("sbatch -H --wrap true " + options)
	}
	for _, options := range []string{
		"-c9", "-N3", "-n11", "--gpus=3", "--mem=5G", "-p little -c3", "-w small -c3", "-x large -c3", "-C r1 -c3", "-C 'r1&r2'",
		"-N2 -C '[r1|r2]'", "-C 'r1*2'", "-p little -w large", "--reservation Course_A -c3", "-a 1-2 -N3", "-d afterany:1 --begin now+1hour -c9",
	} {
		r := sh.try("sbatch -H --wrap true " + options)
		if r.Code != 1 || !strings.Contains(r.Stderr, "Requested node configuration is not available\nsbatch: the ") {
			t.Errorf("%s: exit code %d\n%s", options, r.Code, r.Stderr)
		}
	}
}

func TestANestedSbatchStartsAfresh(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	sh := slurmShell(s.Client)
	sh.dir.Write("inner.sh", "#!/bin/sh\nenv | grep -E '^(SLURM|SRUN|PMI)' | cut -d= -f1 | sort\n")
	sh.run("sbatch -W -o plain inner.sh")
	sh.run("sbatch -W -a 3 --ntasks-per-node=1 -c1 --mem=100 -m cyclic -O -d afterok:1 -q high --open-mode=append --wrap 'srun -l sbatch -o nested inner.sh'")
	s.Do("wait", "3")
	equal(t, "the variables", sh.dir.Lines("nested"), sh.dir.Lines("plain"))
}

func TestAFlexibleJobStartsWithWhatIsFree(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	for n := 1; n <= 3; n++ {
		s.Agent(fmt.Sprint("n", n))
	}
	s.Apply("queues: [{name: default, maxRunDuration: 2h}]")
	sh := slurmShell(s.Client)
	sh.run("sbatch -w n2 --exclusive --wrap 'echo x > began; sleep 600'")
	sh.dir.AwaitLines("began", 1)
	sh.run("sbatch -W -N1-3 -t 1-0 --time-min=30 --wrap 'echo $SLURM_JOB_NODELIST'")
	equal(t, "the nodes", sh.dir.Lines("slurm-2.out"), []string{"n[1,3]"})
	equal(t, "the limit", sh.run("squeue -ht all -j2 -o %l"), "2:00:00\n")
	exits(t, sh.try("sbatch --test-only -N2 -c2 --wrap true"), 0, "using 4 processors on nodes n[1,3] in partition default")
	exits(t, sh.try("squeue -j3"), 1, "Invalid job id")
}

func TestAJobThatAsksForItIsRequeuedWhenANodeIsLost(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node", "--node-lease", "6s")
	s.Agent("n1")
	doomed := s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.run(`sbatch --requeue -N2 --wrap 'echo $SLURM_JOB_NODELIST >> runs; [ -n "$SLURM_RESTART_COUNT" ] || sleep 600; exit 3'`)
	sh.dir.AwaitLines("runs", 1)
	s.Agent("n3")
	doomed.Kill()
	exits(t, s.Try("", "wait", "1"), 1)
	equal(t, "the runs", sh.dir.Lines("runs"), []string{"n[1-2]", "n[1,3]"})
}

func TestAnExclusiveJobSeesAllOfNodesThatDiffer(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	// The scheduler prefers n2, which is smaller and has no idle device. The list of nodes is in order all the same.
	s.Agent("n1", "--cpus", "4", "--device-probe", `echo '[{"id":"GPU-aaaaaaaa-9","resource":"nvidia-l4","healthy":true}]'`)
	s.Agent("n2")
	s.Apply("queues: [{name: closed, state: down}, {name: open}]")
	sh := slurmShell(s.Client)
	sh.run(`sbatch -W -N2 --exclusive -p closed,open -t 5 --wrap 'echo $SLURM_JOB_PARTITION $SLURM_JOB_NODELIST $SLURM_JOB_CPUS_PER_NODE
		echo $((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME)); srun -n6 printenv SLURMD_NODENAME | sort | xargs'`)
	equal(t, "the output", sh.dir.Lines("slurm-1.out"), []string{"open n[1-2] 4,2", "300", "n1 n1 n1 n1 n2 n2"})
	sh.shows("sacct -nP -o jobid,alloccpus,alloctres,reqtres | head -2",
		"1|6|cpu=6,node=2,billing=6,gres/gpu=1|cpu=2,node=2,billing=2", "1.batch|4||")
}
