package slurm

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/shared/step"
)

type hostWithoutServer struct{ Host }

func (hostWithoutServer) AddFlags(*pflag.FlagSet) {}

// planStep has srun plan a step in an idle job of three nodes, each with 4 CPUs, 4 GPUs and 4000 MiB. The line may
// begin with variables. It returns what each node would start, and all that srun has said.
func planStep(t *testing.T, line string) (r *stepRun, launches []*step.Launch, said string) {
	t.Setenv(step.NodesVariable, "n1:1,n2:1,n3:1")
	words := strings.Fields(line)
	for len(words) > 0 && strings.HasPrefix(words[0], "S") {
		name, value, _ := strings.Cut(words[0], "=")
		t.Setenv(name, value)
		words = words[1:]
	}
	var text strings.Builder
	r = newStepRun(&session{Streams: Streams{Err: &text}, name: "srun", operands: " COMMAND", host: hostWithoutServer{}, out: bufio.NewWriter(&text)})
	r.nodes = []string{"n1", "n2", "n3"}
	r.job = slices.Repeat([]step.Resources{{CPUs: 4, MemoryMiB: 4000, Devices: step.Devices{"nvidia-l4": {0, 1, 2, 3}}}}, 3)
	err := func() error {
		if err := r.readOptions(append(words, "true")); err != nil {
			return err
		}
		if err := r.plan(); err != nil {
			return err
		}
		grant, _, err := step.NewAllocation(r.job).Take(t.Context(), &r.ask, func() {})
		if err != nil {
			return err
		}
		r.place(&grant)
		r.startMPI()
		launches, err = r.launches(r.stepEnv("10.0.0.1:99"))
		return err
	}()
	if err != nil {
		text.WriteString(err.Error())
	}
	return r, launches, text.String()
}

func expectSteps(t *testing.T, cases map[string]string, describe func(*stepRun, []*step.Launch) string) {
	for line, want := range cases {
		t.Run(line, func(t *testing.T) {
			r, launches, said := planStep(t, line)
			if got := describe(r, launches); got != want || said != "" {
				t.Errorf("got %q, want %q; srun says %q", got, want, said)
			}
		})
	}
}

func TestSrunPlacesRanks(t *testing.T) {
	hosts := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(hosts, []byte("n3 # the big one\nn1,n3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectSteps(t, map[string]string{ // Each digit is the node of a rank.
		"":                                    "123",
		"SLURM_NTASKS=5":                      "11223",
		"SLURM_NTASKS=5 -N1":                  "1",
		"SLURM_JOB_NUM_NODES=2 -n4":           "1122",
		"SLURM_NTASKS_PER_NODE=2":             "112233",
		"SLURM_NTASKS_PER_NODE=2 -N1":         "11",
		"SLURM_NTASKS_PER_NODE=2 -N1 -n4":     "1111",
		"SLURM_NTASKS=6 --ntasks-per-node=1":  "123",
		"SLURM_CPUS_PER_TASK=4 -n6":           "112233",
		"-n5 -m cyclic":                       "12312",
		"SLURM_DISTRIBUTION=cyclic:block -n4": "1231",
		"-n8 -m plane=2":                      "11223312",
		"-n5 -m block,Pack":                   "11112",
		"-n5 -N3 -m pack":                     "11123",
		"-m arbitrary -w n2,n1,n2":            "212",
		"SLURM_HOSTFILE=" + hosts + " -n2":    "31",
		"-F " + hosts:                         "13",
		"-w n[2-3]":                           "23",
		"-w n3 -N2":                           "13",
		"-w n3 -n2":                           "33",
		"-w n3 -n6":                           "112233",
		"-w n[2-3] -N1":                       "2",
		"-x n1":                               "23",
		"-r1 -N1 -n2":                         "22",
		"-r2":                                 "3",
		"-N1-2 -n4":                           "1122",
		"-N1 -n6 -O":                          "111111",
		"--gpus=4 --gpus-per-task=2":          "12",
		"-N1 --gres=gpu:2 --ntasks-per-gpu=2": "1111",
		// These are the calls of MPICH's and Open MPI's mpirun, and of Snakemake.
		"SLURM_NTASKS=12 SLURM_NTASKS_PER_NODE=4 -N 3 -n 3 --input none":                                             "123",
		"SLURM_GPUS=12 --ntasks-per-node=1 --kill-on-bad-exit --cpu_bind=none --nodes=2 --nodelist=n2,n3 --ntasks=2": "23",
		"SLURM_HINT=nomultithread -n1 --cpu-bind=q":                                                                  "1",
	}, func(r *stepRun, _ []*step.Launch) string {
		return strings.Join(mapped(r.nodeOf, func(n *stepNode) string { return n.name[1:] }), "")
	})
}

func TestSrunGivesEachRankItsGPUs(t *testing.T) {
	expectSteps(t, map[string]string{
		"-N1 -n2":                                           "[0 1 2 3][0 1 2 3]",
		"-n1 --gres=gpu":                                    "[0]",
		"-n1 --gres=gpu:l4:2":                               "[0 1]",
		"-n1 --gres=none":                                   "[]",
		"-n1 --gpus=0":                                      "[]",
		"-n2 --gpus=3":                                      "[0 1][0]",
		"-n2 --gpus-per-node=2":                             "[0 1][0 1]",
		"-N1 -n2 --gpus-per-task=2":                         "[0 1][2 3]",
		"SLURM_GPUS_PER_TASK=1 -N1 -n2":                     "[0][1]",
		"SLURM_GPUS_PER_TASK=1 -n1 --gres=gpu:2":            "[0 1]",
		"SLURM_GPUS_PER_TASK=1 -N1 -n2 --gpu-bind=none":     "[0 1][0 1]",
		"SLURM_GPUS_PER_TASK=1 -n1 --external-launcher":     "[0 1 2 3]",
		"-N1 -n4 --ntasks-per-gpu=2":                        "[0][0][1][1]",
		"-N1 -n3 --gres=gpu:2 --gpu-bind=single:1":          "[0][1][0]",
		"-N1 -n4 --gpu-bind=verbose,map_gpu:3*2,1":          "[3][3][1][3]",
		"SLURM_GPU_BIND=mask_gpu:0x3,0xc -N1 -n2":           "[0 1][2 3]",
		"-N1 -n2 -m cyclic --gres=gpu:2 --gpu-bind=closest": "[0 1][0 1]",
	}, func(_ *stepRun, launches []*step.Launch) (text string) {
		for _, launch := range launches {
			for _, c := range launch.Copies {
				text += fmt.Sprint(c.Devices["nvidia-l4"])
			}
		}
		return text
	})
}

func TestAStepHoldsWhatItNames(t *testing.T) {
	expectSteps(t, map[string]string{ // CPUs, and MiB
		"-n1":                                    "1 0",
		"SLURM_CPUS_PER_TASK=2 -n1":              "2 0",
		"-n1 --mem=1G":                           "1 1024",
		"SLURM_MEM_PER_NODE=4000 -n1":            "1 0",
		"SLURM_MEM_PER_NODE=500 -n1":             "1 500",
		"SLURM_MEM_PER_NODE=500 -n1 --mem=0":     "1 0",
		"-n1 -c3 --mem-per-cpu=100":              "3 300",
		"-n1 -G2 --cpus-per-gpu=2":               "4 0",
		"-n1 --gpus-per-task=3 --mem-per-gpu=10": "1 30",
	}, func(r *stepRun, launches []*step.Launch) string {
		if launches == nil {
			return ""
		}
		return fmt.Sprint(r.stepNodes[0].CPUs, launches[0].MemoryMiB)
	})
}

func TestSrunSetsAndWithholdsVariables(t *testing.T) {
	for line, wants := range map[string]string{ // They are those of the last rank. One without a value must be absent.
		"-n4 -N2 -m cyclic": "SLURM_GTIDS=1,3 SLURM_NODEID=1 SLURM_TOPOLOGY_ADDR=n2 SLURM_STEP_TASKS_PER_NODE=2(x2) SLURM_CPUS_ON_NODE=4 " +
			"SLURM_GPUS_ON_NODE=4 SLURM_LAUNCH_NODE_IPADDR=10.0.0.1 SLURM_SRUN_COMM_PORT=99 PMI_RANK=3 PMI_SIZE=4 PMI_FD=13",
		"-n1 --exact -J x --ntasks-per-node=1":       "SLURM_CPUS_ON_NODE=1 SLURM_JOB_NAME=x SLURM_NTASKS_PER_NODE=1 SLURM_DISTRIBUTION=cyclic PMI_FD",
		"SLURM_NTASKS=9 -n2 -E --mpi=none":           "SLURM_NTASKS=9 SLURM_STEP_NUM_TASKS=2 PMI_FD",
		"SLURM_GPUS_ON_NODE=4 --gres=none":           "SLURM_GPUS_ON_NODE",
		"SA=1 SB=2 --export=SA,SC=3":                 "SA=1 SB SC=3 PATH",
		"SA=1 SLURM_EXPORT_ENV=NONE":                 "SA SLURM_EXPORT_ENV=NONE",
		"SA=1 SLURM_EXPORT_ENV=NONE --export=ALL":    "SA=1",
		"SLURM_OVERCOMMIT=0 SLURM_UMASK=077 --label": "SLURM_OVERCOMMIT=0 SLURM_UMASK=0077 SLURM_LABELIO=1",
	} {
		t.Run(line, func(t *testing.T) {
			_, launches, said := planStep(t, line)
			if said != "" {
				t.Fatal(said)
			}
			last := launches[len(launches)-1]
			env := map[string]string{}
			for _, pair := range slices.Concat(last.Env, last.Copies[len(last.Copies)-1].Env) {
				name, value, _ := strings.Cut(pair, "=")
				env[name] = value
			}
			for pair := range strings.FieldsSeq(wants) {
				if name, want, _ := strings.Cut(pair, "="); env[name] != want {
					t.Errorf("%s is %q, want %q", name, env[name], want)
				}
			}
		})
	}
}

func TestSrunSaysWhatItCannotDo(t *testing.T) {
	for line, wants := range map[string][]string{
		"--test-only":                     {"option --test-only"},
		"--x11 --bcast=/tmp/a":            {"option --x11", "option --bcast"},
		"-p gpu --cpu-bind=cores":         {"--partition has no effect", "--cpu-bind has no effect"},
		"-n13":                            {"More processors requested than permitted"},
		"-n1 -G1 --cpus-per-gpu=5":        {"More processors requested than permitted"},
		"-n0":                             {"Invalid numeric value"},
		"-N4":                             {"Only allocated 3 nodes asked for 4"},
		"-N3 -n2":                         {"can't run 2 processes on 3 nodes"},
		"-w n4":                           {"Requested node configuration is not available"},
		"-r3":                             {"Requested node configuration is not available"},
		"-r1 -x n3":                       {"cannot be combined"},
		"--gres=gpu:5":                    {"Invalid generic resource"},
		"--gres=gpu:h100:1":               {"Invalid generic resource"},
		"--mem=5G":                        {"Memory required by task is not available"},
		"-G1 --gpu-bind=map_gpu:1":        {"gives task 0 none of the 1 GPUs"},
		"--gpu-bind=map_gpu:0*9999999999": {"Invalid --gpu-bind"},
		"-m plane":                        {"needs a size"},
		"-m arbitrary -w n1 -n2":          {"a host for each of the 2 tasks"},
		"--mpi=pmix_v4":                   {"use --mpi=pmi2"},
		"--mpi=other":                     {"Invalid MPI type"},
		"-n2 -i2":                         {"no task 2"},
		"--signal=NONE":                   {"is no signal"},
		"--propagate=HEAP":                {"not the name of a limit"},
		"--jobid=7.0":                     {"Invalid numeric value"},
		"a : -n2":                         {"heterogeneous"},
	} {
		_, _, said := planStep(t, line)
		for _, want := range wants {
			if !strings.Contains(said, want) {
				t.Errorf("%s: srun says %q, and not %q", line, said, want)
			}
		}
	}
}

func TestEachRankHasItsOwnProgram(t *testing.T) {
	for text, want := range map[string]string{
		"# a comment\n1-2 a %t:%o '%t x'\n* b \\\n %t\n": `[["b" "0" "z"] ["a" "1:0" "%t x" "z"] ["a" "2:1" "%t x" "z"]]`,
		"0,2 a\n":     "No executable program specified for task 1",
		"0-3 a\n":     "it names task 3, and the step has 3 tasks",
		"0 a\n0-2 b":  "it names task 0 twice",
		"* a 'open\n": "a quote is not closed",
	} {
		commands, err := parsePrograms(text, 3, []string{"z"})
		got := fmt.Sprintf("%q", commands)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestSrunRefusesANodeThatWouldIgnoreWhatTheStepNeeds(t *testing.T) {
	r, _, _ := planStep(t, "-N2")
	r.job[0].IsInteractive = true
	if err := r.checkReleases(); err != nil {
		t.Errorf("a plain step is refused: %v", err)
	}
	r.terminal = &terminal.Terminal{}
	if err := r.checkReleases(); err != nil {
		t.Errorf("a terminal on the first node is refused: %v", err)
	}
	r.origin = outsideJob
	if err := r.checkReleases(); err == nil || !strings.Contains(err.Error(), "n2 runs an earlier release") {
		t.Errorf("a step from outside gets %v", err)
	}
}
