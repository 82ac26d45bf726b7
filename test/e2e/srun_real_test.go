//go:build real

package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/test/rig"
)

func TestSrunOutsideAJobBehavesAsSlurmsDoes(t *testing.T) {
	if !besideSlurm(t, gpuRig...) {
		return
	}
	slurm, candor := gpuTwins(t)
	compareLines(t, slurm, candor, "testdata/srun-lines.txt")

	for i, options := range []string{
		"-w n1",
		"-w n2 -n2 -c2 --mem=100 -J name -p batch --export=ALL,X=1",
		"-w n[1-2] --ntasks-per-node=2 -m cyclic",
		"-w n3 --gres=gpu:1",
		"-w n[3-4] -n4 --gpus-per-task=1",
		"-w n1 --exclusive --gpus=2",
	} {
		folder := fmt.Sprint("step", i)
		for _, sh := range []shell{slurm, candor} {
			sh.run(fmt.Sprintf("unset TMPDIR; mkdir %s && cd %[1]s && srun -A lab %s sh -c 'env > $SLURM_PROCID.env'", folder, options))
		}
		// Candor also sets the variables that Slurm gives only to the steps of a script.
		want := slurm.variablesIn(folder, onlyInSlurm)
		got := candor.variablesIn(folder, onlyInCandor)
		maps.DeleteFunc(got, func(name, _ string) bool { return want[name] == "" })
		if difference := cmp.Diff(want, got); difference != "" {
			t.Errorf("%s (-Slurm +Candor)\n%s", options, difference)
		}
	}
}

func TestASubmittersShellIsConfinedAndOwnsItsTerminal(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	other := s.NewToken("bob", "submitter", "default")
	s.Token = s.NewToken("ada", "submitter", "default")
	sh := slurmShell(s.Client)
	sh.run("mkdir -m 700 closed")
	screen := rig.InTerminal(t, sh.replacedBy("sh -c 'cd closed; HOME=/Users/ada exec srun --pty bash --norc'"))
	screen.Expect("the job's own folder, which is deleted with the job\r\n")
	screen.Type(`touch mine "$HOME/too" && echo $(id -u) $(stat -c %u $(tty)) $(squeue -h -o %j); exit` + "\r")
	exits(t, screen.Wait(), 0, "70000 70000 bash")

	sh.run("sbatch -o /dev/null -D / --wrap 'sleep 600'")
	sh.await("squeue -h -t R | grep -q wrap")
	exits(t, sh.try("CANDOR_TOKEN="+other+" srun --jobid=2 true"), 1, "Unable to create step for job 2")
}

func TestSrunSpansVMs(t *testing.T) {
	t.Parallel()
	p := startPool(t, "", true)
	p.Token = p.NewToken("ada", "submitter", p.Project)
	screen := rig.InTerminal(t, p.CLI("srun", "-N2", "--chdir=/", "--pty", "bash", "--norc"))
	rig.Eventually(t, "the terminal is raw", func() bool { return screen.IsRaw() || screen.Exited() })
	screen.Type("echo $(srun --overlap printenv SLURMD_NODENAME </dev/null | sort -u | wc -l) nodes; exit\r")
	exits(t, screen.Wait(), 0, "2 nodes")
	p.awaitVMs(0)
}
