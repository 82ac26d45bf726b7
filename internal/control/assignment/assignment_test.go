package assignment_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/assignment"
	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

const (
	jobNumber = 7
	script    = "runnables: [{script: {text: 'true'}}]"
	barrier   = "runnables: [{script: {text: 'true'}}, {barrier: {}}]"
)

var hosts = []agentproto.Host{{Name: "n1", Address: "192.0.2.1"}, {Name: "n2", Address: "192.0.2.2"}}

// world is one stored job, with all that a Builder reads beside it.
type world struct {
	t       *testing.T
	builder *assignment.Builder
	job     store.Job
	config  model.ClusterConfig
	reads   int
	outage  error // what the store and the vault fail with
}

func newWorld(t *testing.T, file string) *world {
	t.Helper()
	name := model.JobName{Project: "lab", Location: "local", ID: "train"}
	job, err := jobspec.Parse([]byte(file), name)
	check(t, err)
	w := &world{t: t, job: store.Job{Name: name, UID: "train-uid", Owner: "ada", Queue: "gpu", Demand: job.Demand()}}
	w.job.Spec, err = proto.Marshal(job.Batch)
	check(t, err)
	w.job.Extras, err = json.Marshal(job.Extras)
	check(t, err)
	w.builder = assignment.NewBuilder(assignment.Options{
		Store:        w,
		Vault:        w,
		Config:       func() *model.ClusterConfig { return &w.config },
		Buckets:      []string{"served"},
		StorageToken: func(id model.AttemptID, _ string, _ time.Time) string { return fmt.Sprint("storage of task ", id.Task) },
		JobToken: func(id model.AttemptID, uid string, assigned time.Time) string {
			return fmt.Sprint(id, " ", uid, " ", assigned.Unix())
		},
		Key:         "key",
		MaxLogBytes: 1000,
		URL:         "https://server",
		Authority:   []byte("PEM"),
		Logger:      slog.New(slog.DiscardHandler),
	})
	return w
}

// Specs gives the one job every number up to jobNumber. Those above it have been deleted.
func (w *world) Specs(_ context.Context, numbers []int64) (jobs []store.Job, err error) {
	w.reads++
	for _, number := range numbers {
		if number <= jobNumber {
			w.job.Number = number
			jobs = append(jobs, w.job)
		}
	}
	return jobs, w.outage
}

func (w *world) ProjectUID(context.Context, string) (int, error) { return 70001, nil }

func (w *world) Open(_ context.Context, name string) ([]byte, bool, error) {
	switch name {
	case secret("missing"):
		return nil, false, nil
	case secret("foreign"):
		return nil, false, model.FailedPrecondition.Errorf("sealed with another key")
	}
	return []byte("value of " + name), true, w.outage
}

func secret(id string) string { return "projects/lab/secrets/" + id + "/versions/1" }

// placementOf describes an attempt of a task on the second of two nodes.
func placementOf(task, attempt int) state.Placement {
	return state.Placement{
		Attempt:    model.AttemptID{Job: jobNumber, Task: task, Number: attempt},
		AssignTime: time.Unix(100, 0),
		Hosts:      hosts,
		NodeIndex:  1,
	}
}

func (w *world) build(placement state.Placement) agentproto.Assignment {
	w.t.Helper()
	built, err := w.buildAll(placement)
	check(w.t, err)
	return built[0]
}

func (w *world) buildAll(placements ...state.Placement) (built []agentproto.Assignment, err error) {
	for a, err := range w.builder.Build(w.t.Context(), placements) {
		if err != nil {
			return nil, err
		}
		built = append(built, a)
	}
	return built, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got)\n%s", what, difference)
	}
}

func TestAnAssignmentJoinsThePlacementToTheJob(t *testing.T) {
	w := newWorld(t, `
taskGroups: [{runAsNonRoot: true, taskEnvironments: [{variables: {N: a}}, {variables: {N: b}}], taskSpec: {`+script+`}}]
logsPolicy: {destination: PATH, logsPath: /logs}
candor: {profile: TASK, profileInterval: 2s}`)
	placement := placementOf(1, 3)
	placement.Retry = 2
	placement.Slots = 4
	placement.Devices = []agentproto.Device{{ID: "g0", Resource: "nvidia-l4"}}
	placement.Images = model.Images{"debian": "sha256:1"}
	got := w.build(placement)

	var environment batchpb.Environment
	check(t, proto.Unmarshal(got.Environment, &environment))
	equal(t, "the task's own variable", environment.GetVariables()["N"], "b")
	equal(t, "the assignment", got, agentproto.Assignment{
		Attempt: placement.Attempt, Retry: 2, JobID: "train", JobUID: "train-uid", TaskCount: 2, Defaults: model.Defaults{CPU: true, Memory: true},
		Spec: got.Spec, Environment: got.Environment, Images: placement.Images, Devices: placement.Devices,
		RunAsNonRoot: true, LogsPath: "/logs", MaxLogBytes: 1000, Profile: "task", ProfileInterval: model.Duration(2 * time.Second),
		Slots: 4, Pausable: true, NodeIndex: 1, NodeCount: 2, Hosts: hosts[:1],
		Storage: &agentproto.StorageAccess{
			Token: "storage of task 1", Project: "lab", Buckets: []string{"served", "candor-lab"},
		},
	})
}

func TestTheEnginesTimeLimitAppliesToAJobWithoutOne(t *testing.T) {
	limitOf := func(w *world, engines time.Duration) time.Duration {
		placement := placementOf(0, 0)
		placement.TimeLimit = engines
		var spec batchpb.TaskSpec
		check(t, proto.Unmarshal(w.build(placement).Spec, &spec))
		equal(t, "the number of runnables", len(spec.GetRunnables()), 1)
		return spec.GetMaxRunDuration().AsDuration()
	}
	without := newWorld(t, "taskGroups: [{taskSpec: {"+script+"}}]")
	equal(t, "the queue's limit", limitOf(without, time.Hour), time.Hour)
	equal(t, "the limit once the queue has none", limitOf(without, 0), 0)
	with := newWorld(t, "taskGroups: [{taskSpec: {maxRunDuration: 60s, "+script+"}}]")
	equal(t, "the job's own limit", limitOf(with, time.Hour), time.Minute)
}

func TestATaskIsToldOfTheNodesThatItNeeds(t *testing.T) {
	withPorts := []agentproto.Host{{Name: "n1", Address: "192.0.2.1", SSHPort: 20112}, {Name: "n2", Address: "192.0.2.2", SSHPort: 20113}}
	for name, c := range map[string]struct {
		file string
		want []agentproto.Host
	}{
		"independent tasks":  {"taskGroups: [{taskCount: 2, taskSpec: {" + script + "}}]", hosts[:1]},
		"a hosts file":       {"taskGroups: [{taskCount: 2, requireHostsFile: true, taskSpec: {" + script + "}}]", hosts},
		"SSH":                {"taskGroups: [{taskCount: 2, permissiveSsh: true, taskSpec: {" + script + "}}]", withPorts},
		"an array":           {sbatchArray, hosts[:1]},
		"steps across nodes": {sbatchAllocation, hosts},
	} {
		got := newWorld(t, c.file).build(placementOf(1, 0))
		equal(t, name, got.Hosts, c.want)
		equal(t, name+" has an SSH key", got.SSHSeed != nil, name == "SSH")
	}
	equal(t, "the port in the engine's own list", hosts[0].SSHPort, 0)
}

const (
	sbatchArray      = "{taskGroups: [{taskCount: 2, taskSpec: {" + script + "}}], candor: {slurm: {name: x, array: '4,9'}}}"
	sbatchAllocation = "{taskGroups: [{taskCount: 2, taskCountPerNode: 1, taskSpec: {" + barrier + "}}], candor: {slurm: {name: x}}}"
)

func TestAnSbatchJobGetsALaunchAndAToken(t *testing.T) {
	placement := placementOf(1, 3)
	placement.Devices = make([]agentproto.Device, 2)
	got := newWorld(t, sbatchAllocation).build(placement)
	equal(t, "the access", got.API, &agentproto.APIAccess{
		URL: "https://server", Authority: []byte("PEM"), Token: "{7 1 3} train-uid 100", Project: "lab", Location: "local",
	})
	for name, want := range map[string]string{
		"SLURM_JOB_ID": "7", "SLURM_JOB_ACCOUNT": "lab", "SLURM_JOB_PARTITION": "gpu", "SLURM_JOB_USER": "ada", "SLURM_RESTART_COUNT": "3",
		"SLURM_JOB_NODELIST": "n[1-2]", "SLURMD_NODENAME": "n2", "SLURM_CPUS_ON_NODE": "2", "SLURM_GPUS_ON_NODE": "2",
	} {
		equal(t, name, got.Launch.Variables[name], want)
	}
}

func TestAStepKeyIsSharedOnlyByTheNodesOfOneAllocation(t *testing.T) {
	sameKey := func(w *world, a, b state.Placement) bool {
		return bytes.Equal(w.build(a).StepSeed, w.build(b).StepSeed)
	}
	array := newWorld(t, sbatchArray)
	equal(t, "an attempt that is sent again", sameKey(array, placementOf(0, 0), placementOf(0, 0)), true)
	equal(t, "two elements", sameKey(array, placementOf(0, 0), placementOf(1, 0)), false)
	equal(t, "two attempts", sameKey(array, placementOf(0, 0), placementOf(0, 1)), false)

	allocation := newWorld(t, sbatchAllocation)
	equal(t, "two nodes", sameKey(allocation, placementOf(0, 0), placementOf(1, 0)), true)
	other := newWorld(t, sbatchAllocation)
	other.job.UID = "other-uid"
	equal(t, "two jobs", bytes.Equal(allocation.build(placementOf(0, 0)).StepSeed, other.build(placementOf(0, 0)).StepSeed), false)
}

func TestAConfinedJobFollowsItsProjectsCurrentRules(t *testing.T) {
	const file = "taskGroups: [{taskSpec: {" + script + "}}]"
	w := newWorld(t, file)
	w.job.Demand.Confined = true
	equal(t, "at first", w.build(placementOf(0, 0)).Confinement, &agentproto.Confinement{Project: "lab", User: "70001", Buckets: []string{"candor-lab"}})
	w.config.Projects = []model.Project{{Name: "lab", TaskUser: "lab-user", Allow: model.Allow{Buckets: []string{"b"}, HostPaths: []string{"/data"}, Privileged: true, ContainerRoot: true}}}
	equal(t, "after a change", w.build(placementOf(0, 1)).Confinement,
		&agentproto.Confinement{Project: "lab", User: "lab-user", Buckets: []string{"b", "candor-lab"}, HostPaths: []string{"/data"}, Privileged: true, ContainerRoot: true})

	onOwnMachines := newWorld(t, file)
	onOwnMachines.job.Demand.Confined = true
	onOwnMachines.job.Demand.Pool = "cloud"
	equal(t, "in a pool", onOwnMachines.build(placementOf(0, 0)).Confinement, nil)
}

func TestATaskGetsOnlyItsOwnSecrets(t *testing.T) {
	w := newWorld(t, fmt.Sprintf(`taskGroups:
  - taskEnvironments: [{secretVariables: {A: %s}}, {secretVariables: {A: %s}}]
    taskSpec: {environment: {secretVariables: {B: %s, C: %s}}, %s}`, secret("first"), secret("second"), secret("missing"), secret("foreign"), script))
	equal(t, "the secrets", w.build(placementOf(1, 0)).Secrets, map[string][]byte{secret("second"): []byte("value of " + secret("second"))})

	w.outage = errors.New("the database is away")
	if _, err := w.buildAll(placementOf(1, 0)); !errors.Is(err, w.outage) {
		t.Errorf("a secret that cannot be read for now gives %v", err)
	}
}

func TestAJobIsReadOnceButAFailureIsNotKept(t *testing.T) {
	w := newWorld(t, "taskGroups: [{taskCount: 3, taskSpec: {"+script+"}}]")
	w.outage = errors.New("the database is away")
	if _, err := w.buildAll(placementOf(0, 0)); !errors.Is(err, w.outage) {
		t.Errorf("an outage gives %v", err)
	}
	w.outage = nil
	for task := range 3 {
		w.build(placementOf(task, 0))
	}
	equal(t, "the reads", w.reads, 2)

	deleted := state.Placement{Attempt: model.AttemptID{Job: jobNumber + 1}}
	built, err := w.buildAll(deleted)
	check(t, err)
	equal(t, "the assignments of a deleted job", len(built), 0)
}

func TestJobsOfOneTaskAreReadTogetherAndKeepTheirOrder(t *testing.T) {
	w := newWorld(t, "taskGroups: [{taskSpec: {"+script+"}}]")
	var placements []state.Placement
	for _, number := range []int64{3, jobNumber + 1, 1, 2} {
		placements = append(placements, state.Placement{Attempt: model.AttemptID{Job: number}, OnlyTask: true, Hosts: hosts})
	}
	built, err := w.buildAll(placements...)
	check(t, err)
	var numbers []int64
	for _, a := range built {
		numbers = append(numbers, a.Attempt.Job)
	}
	equal(t, "the jobs", numbers, []int64{3, 1, 2})
	equal(t, "the reads", w.reads, 1)
}

func TestTheGracePeriodIsTheJobsOwnOrSbatchs(t *testing.T) {
	seconds := func(n int) *model.Duration { return new(model.Duration(time.Duration(n) * time.Second)) }
	for candor, c := range map[string]struct {
		want         *model.Duration
		needsFeature bool
	}{
		"":                                  {nil, false},
		"gracePeriod: 0":                    {seconds(0), true},
		"grace_period: 2 min":               {seconds(120), true},
		"slurm: {name: x}":                  {seconds(30), false},
		"slurm: {name: x}, gracePeriod: 0s": {seconds(0), true},
	} {
		w := newWorld(t, "{taskGroups: [{taskSpec: {"+script+"}}], candor: {"+candor+"}}")
		stored, err := json.Marshal(w.job.Demand)
		check(t, err)
		w.job.Demand = model.Demand{}
		check(t, json.Unmarshal(stored, &w.job.Demand))
		equal(t, candor, w.build(placementOf(0, 0)).GracePeriod, c.want)
		equal(t, candor+" needs a new agent", slices.Contains(w.job.Demand.Features, model.FeatureGracePeriod), c.needsFeature)
	}
}

func TestAContainerWithoutALoginGetsItsProjects(t *testing.T) {
	const file = `taskGroups:
  - taskSpec:
      runnables:
        - container: {imageUri: registry.example/app}
        - container: {imageUri: registry.example/app, username: own}
        - container: {imageUri: other.example/app}
        - script: {text: 'true'}`
	registry := func(password string) []model.Registry {
		return []model.Registry{{Host: "registry.example", Username: "robot", Password: password}, {Host: "unused.example", Username: "x", Password: secret("unused")}}
	}
	const latest = "projects/lab/secrets/pull/versions/latest"
	none := []string{":", "own:", ":", ":"}
	w := newWorld(t, file) // One job goes through all cases, as the cluster file changes.
	for _, c := range []struct {
		project         model.Project
		logins, secrets []string
	}{
		{model.Project{Name: "lab", Registries: registry("projects/lab/secrets/pull")}, []string{"robot:" + latest, "own:", ":", ":"}, []string{latest}},
		{model.Project{Name: "lab", Registries: registry(secret("missing"))}, []string{"robot:" + secret("missing"), "own:", ":", ":"}, nil},
		{model.Project{Name: "rival", Registries: registry(secret("pull"))}, none, nil},
	} {
		w.config.Projects = []model.Project{c.project}
		placement := placementOf(0, 0)
		placement.TimeLimit = time.Hour
		built := w.build(placement)
		var spec batchpb.TaskSpec
		check(t, proto.Unmarshal(built.Spec, &spec))
		var logins []string
		for _, r := range spec.GetRunnables() {
			logins = append(logins, r.GetContainer().GetUsername()+":"+r.GetContainer().GetPassword())
		}
		equal(t, "the logins", logins, c.logins)
		equal(t, "the secrets", slices.Sorted(maps.Keys(built.Secrets)), c.secrets)
		equal(t, "the time limit", spec.GetMaxRunDuration().AsDuration(), time.Hour)
	}
}
