//go:build real

package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// gpuRig gives Slurm the nodes that gpuTwins gives Candor.
var gpuRig = []string{"--slots", "4", "--gpus", "2"}

func gpuTwins(t *testing.T) (slurm, candor shell) {
	return twinsWith(t, func(node int) []string {
		parity := []string{"even", "odd"}[node%2]
		return []string{"--cpus", "4", "--memory-mib", "4000", "--label", parity + "=true", "--device-probe", twoGPUs}
	})
}

func TestSbatchPlacesAndRefusesAsSlurmsDoes(t *testing.T) {
	if !besideSlurm(t, gpuRig...) {
		return
	}
	slurm, candor := gpuTwins(t)
	compareLines(t, slurm, candor, "testdata/sbatch-lines.txt")
}

var (
	slurmsVariable = regexp.MustCompile(`^(SLURM|SBATCH|SRUN|PMI|ENVIRONMENT$|HOSTNAME$|TMPDIR$|CUDA_VISIBLE_DEVICES$)`)
	// ownValue are the variables whose values cannot be the same on both.
	ownValue = regexp.MustCompile(`^SLURM_(JOB_?ID|ARRAY_JOB_ID|TASK_PID|CLUSTER_NAME|SUBMIT_DIR|\w+_PORT|SRUN_COMM_HOST|LAUNCH_NODE_IPADDR)$`)
	// onlyInSlurm are for its own programs and daemons, bind tasks to cores, or belong to heterogeneous jobs.
	onlyInSlurm = regexp.MustCompile(`^(SLURM_(CONF|WORKING_CLUSTER|NTASKS_PER_TRES|CPU_BIND\w*|\w+_PACK_GROUP_0)|SLURMD_TRES_BIND)$`)
	// onlyInCandor are set by later releases of Slurm, or by one with MpiDefault=pmi2, or are passed on from the rig.
	onlyInCandor = regexp.MustCompile(`^(SLURM_(JOB_(START|END)_TIME|CONF)|PMI_\w+)$`)
)

// variablesIn reads the files that env has written into a folder, and returns Slurm's variables by file and name.
func (sh shell) variablesIn(folder string, leftOut *regexp.Regexp) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(sh.run("cd " + folder + " && grep -H = *.env")) {
		file, pair, _ := strings.Cut(strings.TrimSpace(line), ":")
		name, value, _ := strings.Cut(pair, "=")
		if ownValue.MatchString(name) && value != "" {
			value = "#"
		}
		if slurmsVariable.MatchString(name) && !leftOut.MatchString(name) {
			found[file+" "+name] = value
		}
	}
	// Candor hides the GPUs from a job that has none, where Slurm leaves that to its cgroups.
	maps.DeleteFunc(found, func(key, value string) bool { return strings.HasSuffix(key, "CUDA_VISIBLE_DEVICES") && value == "" })
	return found
}

func TestAJobHasTheEnvironmentThatItHasInSlurm(t *testing.T) {
	if !besideSlurm(t, gpuRig...) {
		return
	}
	slurm, candor := gpuTwins(t)
	const script = `#!/bin/sh
env > script$SLURM_ARRAY_TASK_ID.env # An array's script gets SLURM_TASK_PID only if it names it.
srun sh -c 'env > task$SLURM_ARRAY_TASK_ID-$SLURM_PROCID.env'
`
	for i, options := range []string{
		"-w n1",
		"-w n2 -n2 -c2 --mem=100 -J name -p batch --open-mode=append --export=ALL,X=1",
		"-w n1 --ntasks-per-node=2 --mem-per-cpu=100 --ntasks-per-core=1 --threads-per-core=1",
		"-w n[1-2] --ntasks-per-node=2 -m cyclic",
		"-w n[1-3] -d singleton",
		"-w n[3-4] -n8 -m plane=2",
		"-w n1 --mincpus=3",
		"-w n[1-2] -n8 -O",
		"-w n[1-2] --exclusive --gres=gpu:2",
		"-w n1 --exclusive --gpus=2 -c2",
		"-w n1 --gres=gpu:1",
		"-w n[1-2] -n4 --gpus-per-task=1",
		"-w n[1-2] -N2 --gpus-per-node=l4:2 --mem-per-gpu=100",
		"-w n1 -n1 --gpus=2 --cpus-per-gpu=2",
		"-w n1 --gpus=2 --ntasks-per-gpu=2",
		"-w n1 -N1 --sockets-per-node=2",
		"-w n1 -a 2-6:4%1",
		"-w n[2-3] -N2 --ntasks-per-node=2 -a 0-1%1",
	} {
		folder := fmt.Sprint("job", i)
		for _, sh := range []shell{slurm, candor} {
			sh.dir.Write("env.sh", script)
			sh.run(fmt.Sprintf("unset TMPDIR; mkdir %s && cd %[1]s && sbatch -W -A lab %s ../env.sh || ! cat ./*.out", folder, options))
		}
		if difference := cmp.Diff(slurm.variablesIn(folder, onlyInSlurm), candor.variablesIn(folder, onlyInCandor)); difference != "" {
			t.Errorf("%s (-Slurm +Candor)\n%s", options, difference)
		}
	}
}
