package slurmspec

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"testing/quick"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got)\n%s", what, difference)
	}
}

func TestAnAllocationIsTranslated(t *testing.T) {
	script := Script{Args: []string{"a b"}, Job: Job{
		Name: "train {time}", Tasks: 7, CPUsPerTask: 2, MemoryPerCPU: 100, WorkDir: "/scratch", SubmitDir: "/home/ada", SubmitHost: "login",
		Input: "in", Error: "/logs/%x-%N.%3j", Append: true, Umask: "027",
	}}
	got := script.Launcher().Launch(Attempt{
		ID: model.AttemptID{Job: 42, Task: 1, Number: 2}, Project: "lab", Queue: "gpu", Owner: "ada",
		TaskCount: 3, CPUMilli: 6000, Devices: 4, Node: "n2", Nodes: []string{"n1", "n2", "n3"},
	})
	equal(t, "the launch", got, model.Launch{
		Args:          []string{"a b"},
		Dir:           &model.Path{Name: "/scratch", Option: "--chdir"},
		Input:         &model.Path{Name: "in", Option: "--input"},
		Output:        &model.Path{Name: "slurm-42.out", Option: "--output"},
		Errors:        &model.Path{Name: "/logs/train {time}-n2.042", Option: "--error"},
		Append:        true,
		StopNotice:    "slurmstepd: error: *** JOB 42 ON n2 CANCELLED AT {time} ***",
		TimeoutNotice: "slurmstepd: error: *** JOB 42 ON n2 CANCELLED AT {time} DUE TO TIME LIMIT ***",
		StopNotices: map[model.StopReason]model.Template{
			model.StopDeadline:  "slurmstepd: error: *** JOB 42 ON n2 CANCELLED AT {time} DUE TO TIME LIMIT ***",
			model.StopRequeued:  "slurmstepd: error: *** JOB 42 ON n2 CANCELLED AT {time} DUE TO JOB REQUEUE ***",
			model.StopPreempted: "slurmstepd: error: *** JOB 42 ON n2 CANCELLED AT {time} DUE TO PREEMPTION ***",
		},
		Variables: map[string]string{
			"SLURM_JOB_ID": "42", "SLURM_JOBID": "42", "SLURM_JOB_NAME": "train {time}", "SLURM_RESTART_COUNT": "2",
			"SLURM_JOB_ACCOUNT": "lab", "SLURM_JOB_PARTITION": "gpu", "SLURM_JOB_USER": "ada", "SLURM_CLUSTER_NAME": "candor",
			"SLURM_SUBMIT_DIR": "/home/ada", "SLURM_SUBMIT_HOST": "login",
			"SLURM_JOB_NODELIST": "n[1-3]", "SLURM_NODELIST": "n[1-3]", "SLURM_JOB_NUM_NODES": "3", "SLURM_NNODES": "3", "SLURMD_NODENAME": "n2",
			"SLURM_CPUS_ON_NODE": "6", "SLURM_JOB_CPUS_PER_NODE": "6(x3)", "SLURM_CPUS_PER_TASK": "2", "SLURM_MEM_PER_CPU": "100", "SLURM_GPUS_ON_NODE": "4",
			"SLURM_NTASKS": "7", "SLURM_NPROCS": "7", "SLURM_TASKS_PER_NODE": "3,2(x2)",
			"SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_GTIDS": "0", "SLURM_PRIO_PROCESS": "0",
			"SLURM_NODE_ALIASES": "(null)", "SLURM_TOPOLOGY_ADDR": "n2", "SLURM_TOPOLOGY_ADDR_PATTERN": "node", "HOSTNAME": "n2", "ENVIRONMENT": "BATCH",
		},
		UserVariables: map[string]model.Template{"SLURM_JOB_UID": "{uid}", "SLURM_JOB_GID": "{gid}"},
		Commands:      Commands,
		Umask:         new(0o027),
		Steps: &model.Steps{
			AcrossNodes: true, CPUsPerNode: 6, ScriptID: "batch", ErrorPrefix: "slurmstepd: error: ", DirOption: "--chdir",
			DevicesVariable: "SLURM_JOB_GPUS", PIDVariable: "SLURM_TASK_PID",
			CopyVariables: map[string]model.Template{"SLURM_PROCID": "{rank}", "SLURM_LOCALID": "{localRank}", "SLURMD_NODENAME": "n2"},
		},
	})
}

func TestAnElementOfAnArrayIsAJobOfItsOwn(t *testing.T) {
	script := Script{Job: Job{Name: "sweep", Array: "10-16:3"}}
	got := script.Launcher().Launch(Attempt{ID: model.AttemptID{Job: 5, Task: 1}, TaskCount: 3, CPUMilli: 500, Node: "n9"})
	for name, want := range map[string]string{
		"SLURM_JOB_ID": "1000000500001", "SLURM_ARRAY_JOB_ID": "5", "SLURM_ARRAY_TASK_ID": "13", "SLURM_ARRAY_TASK_COUNT": "3",
		"SLURM_ARRAY_TASK_MIN": "10", "SLURM_ARRAY_TASK_MAX": "16", "SLURM_ARRAY_TASK_STEP": "3",
		"SLURM_JOB_NODELIST": "n9", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_NTASKS": "", "SLURM_RESTART_COUNT": "",
	} {
		equal(t, name, got.Variables[name], want)
	}
	equal(t, "the output", got.Output.Name, "slurm-5_13.out")
	equal(t, "the errors", got.Errors, nil)
	equal(t, "the umask", got.Umask, nil)
	equal(t, "memory has no limit", got.NoMemoryLimit, true)
	equal(t, "steps span nodes", got.Steps.AcrossNodes, false)
}

func TestAnElementOnSeveralNodesIsOneJob(t *testing.T) {
	script := Script{Job: Job{Name: "sweep", Array: "10-16:3", GangSize: 2, SpreadIDs: true, Account: "Lab_7", Tasks: 4, TasksPerNode: 2}}
	for _, task := range []int{2, 3} {
		attempt := Attempt{ID: model.AttemptID{Job: 5, Task: task}, TaskCount: 6, CPUMilli: 2000, Node: "n1", Nodes: []string{"n1", "n2"}}
		got := script.Launcher().Launch(attempt)
		for name, want := range map[string]string{
			"SLURM_JOB_ID": fmt.Sprint(SpreadElementID(5, 2)), "SLURM_ARRAY_TASK_ID": "13", "SLURM_ARRAY_TASK_COUNT": "3",
			"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "2(x2)", "SLURM_NTASKS_PER_NODE": "2", "SLURM_JOB_ACCOUNT": "Lab_7",
		} {
			equal(t, name, got.Variables[name], want)
		}
		equal(t, "the output", got.Output.Name, "slurm-5_13.out")
		equal(t, "steps span nodes", got.Steps.AcrossNodes, true)
		index, _ := script.Element(task)
		equal(t, "the index", index, 13)
	}
}

func TestWholeNodesThatDifferAreDescribedOneByOne(t *testing.T) {
	script := Script{Job: Job{Name: "wide", CPUsPerTask: 4}}
	got := script.Launcher().Launch(Attempt{
		TaskCount: 3, CPUMilli: 64_000, Node: "n1", Nodes: []string{"n1", "n2", "n3"}, NodeCPUMilli: []int64{64_000, 32_000, 32_000},
		Start: time.Unix(1000, 0), TimeLimit: time.Minute,
	})
	for name, want := range map[string]string{
		"SLURM_JOB_CPUS_PER_NODE": "64,32(x2)", "SLURM_TASKS_PER_NODE": "16,8(x2)", "SLURM_JOB_START_TIME": "1000", "SLURM_JOB_END_TIME": "1060",
	} {
		equal(t, name, got.Variables[name], want)
	}
}

func TestFilePatterns(t *testing.T) {
	words := FileWords{'j': "42", 'x': "my%j", 'a': "17"}
	for pattern, want := range map[string]string{
		"out-%j":   "/scratch/out-42",
		"/abs/%5j": "/abs/00042",
		"%99j":     "/scratch/0000000042",
		"%b/%a":    "/scratch/7/17",
		"%9x":      "/scratch/my%j",
		"%%j-%q":   "/scratch/%j-%q",
		`a\%j-%j`:  "/scratch/a%j-%j",
	} {
		equal(t, pattern, words.File("/scratch", pattern), want)
	}
}

func TestAnElementsIDNamesItsJobAndTask(t *testing.T) {
	roundTrips := func(job uint32, task uint16) bool {
		gotJob, gotTask, isElement := ElementOf(ElementID(int64(job), int(task)))
		_, _, jobIsElement := ElementOf(int64(job))
		return gotJob == int64(job) && gotTask == int(task) && isElement && !jobIsElement
	}
	if err := quick.Check(roundTrips, nil); err != nil {
		t.Error(err)
	}
}

func TestADemandIsAmended(t *testing.T) {
	d := model.Demand{
		Features: []model.Feature{model.FeatureMounts},
		After:    []model.Dependency{{Job: "a"}, {Job: "b", Fatal: true}},
	}
	job := Job{Name: "x", NoRequeue: true}
	job.Amend(&d)
	var decoded Job
	equal(t, "the error", json.Unmarshal([]byte(d.Slurm), &decoded), nil)
	equal(t, "what the client reads", decoded, job)
	equal(t, "the features", d.Features, []model.Feature{model.FeatureLaunch, model.FeatureMounts})
	equal(t, "the dependencies", d.After, []model.Dependency{{Job: "a", Cancelled: true}, {Job: "b", Fatal: true}})
	equal(t, "it refuses a requeue", d.NoRequeue, true)
	equal(t, "it has a token", d.JobToken, true)
}

func TestSeveralNodesAndDevicesNeedTheNewerSteps(t *testing.T) {
	gpu := model.Resources{Devices: map[string]int64{"nvidia-l4": 1}}
	for name, c := range map[string]struct {
		job    Job
		demand model.Demand
		needs  bool
	}{
		"one node":           {Job{}, model.Demand{TaskCount: 1}, false},
		"an array":           {Job{Array: "1-2"}, model.Demand{TaskCount: 2}, false},
		"two nodes":          {Job{}, model.Demand{TaskCount: 2}, true},
		"an array of gangs":  {Job{Array: "1-2", GangSize: 2}, model.Demand{TaskCount: 4}, true},
		"one node with GPUs": {Job{}, model.Demand{TaskCount: 1, PerTask: gpu}, true},
	} {
		c.job.Amend(&c.demand)
		equal(t, name, slices.Contains(c.demand.Features, model.FeatureSteps), c.needs)
	}
}
