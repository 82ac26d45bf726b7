package slurm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// site stands for a server with the nodes of a small lab, and keeps what sbatch submits.
type site struct {
	t            *testing.T
	url          string
	tokenProject string
	// verdict answers a check. By default, the own nodes cannot hold the job.
	verdict func(model.Demand) model.Check

	readsNodes bool
	project    string
	job        *jobspec.Job
}

func labNodes() (nodes []model.Node) {
	add := func(list string, cpus, gib int64, labels map[string]string, gpu string, gpus int) {
		names, _ := hostlist.Expand(list, 100)
		for _, name := range names {
			n := model.Node{Name: name, State: model.NodeReady, NodeInfo: model.NodeInfo{CPUMilli: cpus * 1000, MemoryMiB: gib << 10, Labels: labels}}
			n.Devices = slices.Repeat([]model.Device{{DeviceReport: model.DeviceReport{Resource: gpu}}}, gpus)
			nodes = append(nodes, n)
		}
	}
	add("c[1-4]", 32, 128, map[string]string{"cpu": "icelake", "rack": "r1"}, "", 0)
	add("c[5-8]", 32, 128, map[string]string{"cpu": "milan", "rack": "r2", "ib": "true"}, "", 0)
	add("big1", 64, 1024, map[string]string{"cpu": "milan"}, "", 0)
	add("a[1-2]", 32, 256, map[string]string{"gpu": "a100"}, "nvidia-a100-80gb", 4)
	add("v[1-5]", 16, 64, map[string]string{"gpu": "v100"}, "nvidia-tesla-v100", 2)
	nodes[7].State = model.NodeLost
	nodes[8].State = model.NodeDrained
	return nodes
}

func newSite(t *testing.T) *site {
	s := &site{t: t}
	s.verdict = func(model.Demand) model.Check {
		return model.Check{Explanation: model.Explanation{Blockers: []model.Blocker{{Code: model.NeverFits}}}}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(s.answer(r))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) answer(r *http.Request) any {
	switch filepath.Base(r.URL.Path) {
	case "nodes":
		s.readsNodes = true
		return object{"nodes": labNodes()}
	case "queues":
		return object{"queues": []model.Queue{
			{Name: "cpu", Default: true, Nodes: "c[1-8]", MaxRunDuration: model.Duration(2 * day)},
			{Name: "gpu", Nodes: "a[1-2],v[1-5]"},
			{Name: "bigmem", Nodes: "big1"},
			{Name: "all"},
			{Name: "roomy", Nodes: "c[1-4]", DefaultMemoryMiBPerCPU: 8192},
			{Name: "growing", Nodes: "c1,new[1-9]"},
		}}
	case "reservations":
		return object{"reservations": []model.ReservationStatus{{Name: "HPC_Course", Nodes: "c[1-2]"}}}
	case "projects":
		return object{"projects": []model.ProjectSummary{{Name: "default", Accounts: []string{"grant-7", "physics"}}, {Name: "physics"}}}
	case "caller":
		return object{"user": "ada", "role": "submitter", "project": s.tokenProject}
	case "jobs:check":
		var file json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&file)
		job, err := jobspec.Parse(file, model.JobName{Project: "lab", Location: "local", ID: "x"})
		if err != nil {
			s.t.Error(err)
			return nil
		}
		return s.verdict(job.Demand())
	}
	return model.JobSummary{Number: 7}
}

func (s *site) AddFlags(*pflag.FlagSet)                   {}
func (s *site) Connect() (*client.Client, error)          { return client.NewClient(s.url) }
func (s *site) Wait(context.Context, model.JobName) error { return nil }

func (s *site) Settings() (project, location, token string) {
	return cmp.Or(s.tokenProject, "default"), "local", "a-secret-token"
}

func (s *site) Submit(_ context.Context, project, id string, file []byte) (warnings []string, err error) {
	s.project = project
	s.job, err = jobspec.Parse(file, model.JobName{Project: project, Location: "local", ID: id})
	return nil, err
}

// sbatch submits a script, and returns the exit code and all that was printed.
func (s *site) sbatch(script, options string) (int, string) {
	var printed strings.Builder
	s.job = nil
	streams := Streams{In: strings.NewReader(cmp.Or(script, "#!/bin/sh\n")), Out: &printed, Err: &printed}
	return Main(s.t.Context(), "sbatch", strings.Fields(options), s, streams), printed.String()
}

// expect submits a script that must be accepted, and compares the job with a description.
func (s *site) expect(script, options, want string) (printed string) {
	s.t.Helper()
	code, printed := s.sbatch(script, options)
	if code != 0 {
		s.t.Errorf("%s%s: exit code %d\n%s", script, options, code, printed)
	} else if got := describe(s.job); got != want {
		s.t.Errorf("%s%s gives\n  %s, want\n  %s", script, options, got, want)
	}
	return printed
}

// describe writes what a job asks of the scheduler, without all that has its default.
func describe(job *jobspec.Job) string {
	d := job.Demand()
	words := []string{fmt.Sprintf("%dx%d", d.TaskCount, d.PerTask.CPUMilli/1000)}
	add := func(isSet bool, parts ...any) {
		if isSet {
			words = append(words, fmt.Sprint(parts...))
		}
	}
	add(d.PerTask.MemoryMiB > 1, mebibytes(d.PerTask.MemoryMiB))
	words = append(words, mapped(gresList(d.PerTask.Devices), gres.String)...)
	add(slurmspec.Of(&d).Tasks > 0, "tasks=", slurmspec.Of(&d).Tasks)
	add(d.Queue != "" && d.Queue != "cpu" || len(d.OtherQueues) > 0, "in=", strings.Join(append([]string{d.Queue}, d.OtherQueues...), ","))
	add(d.GangSize > 0, "gangs=", d.GangSize)
	add(slurmspec.Of(&d).Throttle > 0, "atOnce=", d.Parallelism)
	add(d.Exclusive, "exclusive")
	add(d.RequiredNodes != nil, "with=", hostlist.Fold(d.RequiredNodes))
	add(d.Nodes != nil, "among=", hostlist.Fold(d.Nodes))
	add(d.ExcludeNodes != nil, "not=", hostlist.Fold(d.ExcludeNodes))
	add(d.Constraint != "", "if=", d.Constraint)
	add(len(d.NodeSelector) > 0, d.NodeSelector)
	add(d.Reservation != "", "reservation=", d.Reservation)
	add(d.MaxRunDuration > 0, "for=", shortLimit(d.MaxRunDuration))
	if w := d.WarnSignal; w != nil {
		add(true, w.Signal, "@", time.Duration(w.Before).Seconds(), "/", w.Target)
	}
	add(!d.Deadline.IsZero(), "deadline")
	add(d.Nice != 0, "nice=", d.Nice)
	add(d.Priority != 0, "priority=", d.Priority)
	add(d.Hold, "held")
	add(d.NoRequeue, "once")
	add(d.Retry.MaxRetries > 0, "retried")
	add(job.Batch.GetLabels()["account"] != "", "account=", job.Batch.GetLabels()["account"])
	return strings.Join(words, " ")
}

func shortLimit(limit model.Duration) string { return fmt.Sprint(time.Duration(limit).Minutes(), "m") }

func (s *site) variables() map[string]string {
	return s.job.Batch.GetTaskGroups()[0].GetTaskSpec().GetEnvironment().GetVariables()
}

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOptionsBecomeADemand(t *testing.T) {
	s := newSite(t)
	for options, want := range map[string]string{
		"":                         "1x1",
		"-n 33":                    "2x17 tasks=33",
		"-N8 --ntasks-per-node=32": "8x32 tasks=256", // One of the nodes is down.
		"-n3 --ntasks-per-node=2":  "2x2 tasks=3",
		"-n1 --ntasks-per-node=48": "1x1 tasks=1",
		"-N2-6 -n100":              "4x25 tasks=100",
		"-N1,2,8 -n100":            "8x13 tasks=100",
		"-n8 --mem-per-cpu=32G":    "2x4 128G tasks=8",
		"-p bigmem --mem=1T":       "1x1 1T in=bigmem", // Its node is drained.
		"--mem=0":                  "1x1 128G",
		"--mem=0 -p all":           "1x1 64G in=all exclusive",
		"--mincpus=5 -n2":          "1x5 tasks=2",
		"-O -n500 -c2":             "1x2 tasks=500",
		"-N2 --sockets-per-node=2 --cores-per-socket=4": "2x8 tasks=16",
		"-B 2:8:1":                                            "1x16 tasks=16",
		"--exclusive":                                         "1x1 exclusive",
		"--exclusive=user":                                    "1x1 exclusive",
		"--exclusive -s":                                      "1x1",
		"-p gpu --gres=gpu":                                   "1x1 gpu:v100:1 in=gpu",
		"-p gpu --gres=gpu:4":                                 "1x1 gpu:a100-80gb:4 in=gpu",
		"-p gpu --gres=gpu:A100":                              "1x1 gpu:a100-80gb:1 in=gpu",
		"-p gpu --gres=gpu:1 -C a100":                         "1x1 gpu:a100-80gb:1 in=gpu if=a100",
		"-p gpu --gres=gpu:a100:2 --gpus=2":                   "1x1 gpu:a100-80gb:2 in=gpu",
		"-p gpu -n6 --gpus-per-task=a100:1":                   "2x3 gpu:a100-80gb:3 tasks=6 in=gpu",
		"-p gpu -N2 --gpus-per-task=1":                        "2x1 gpu:v100:1 tasks=2 in=gpu",
		"-p gpu -G4 --gpus-per-task=2":                        "2x1 gpu:v100:2 tasks=2 in=gpu",
		"-p gpu -G2 --ntasks-per-gpu=3":                       "1x6 gpu:v100:2 tasks=6 in=gpu",
		"-p gpu -n8 --ntasks-per-gpu=2":                       "2x4 gpu:v100:2 tasks=8 in=gpu",
		"-p gpu -G2 --cpus-per-gpu=8 --mem-per-gpu=10G":       "1x16 20G gpu:v100:2 in=gpu",
		"-p gpu -n2 --tres-per-task=cpu=4,gres/gpu:a100=2":    "1x8 gpu:a100-80gb:4 tasks=2 in=gpu",
		"-p gpu --sockets-per-node=2 --gpus-per-socket=1 -n1": "1x1 gpu:v100:2 tasks=1 in=gpu",
		"-p roomy -n32":                                       "2x16 128G tasks=32 in=roomy",
		"-p roomy -n32 --exclusive":                           "1x32 tasks=32 in=roomy exclusive",
		"-p cpu,gpu":                                          "1x1 in=cpu,gpu",
		"-p cpu,gpu,all -G1":                                  "1x1 gpu:v100:1 in=gpu,all",
		"-p growing -N5":                                      "5x1 in=growing",
		"-p growing -w new3":                                  "1x1 in=growing with=new3",
		"-w c[2-3]":                                           "2x1 with=c[2-3]",
		"-w c2 -n40":                                          "2x20 tasks=40 with=c2",
		"-w c[2-5] -N2":                                       "2x1 among=c[2-5]",
		"-w c[2-5] -n1":                                       "1x1 tasks=1 among=c[2-5]",
		"-F " + writeFile(t, "c1 # first\nc[3-4]\nc1\n"):      "3x1 with=c[1,3-4]",
		"-x " + writeFile(t, "c1\nc2\n"):                      "1x1 not=c[1-2]",
		"-C icelake|milan":                                    "1x1 if=icelake|milan",
		"-N4 -C [r1|r2]":                                      "4x1 if=[r1|r2]",
		"-C [r1*2&ib*1]":                                      "3x1 if=[r1*2&ib*1]",
		"-C rack=r1":                                          "1x1 map[rack:r1]",
		"--reservation=HPC_Course":                            "1x1 reservation=HPC_Course",
		"-a 0-9%3 -N2":                                        "20x1 gangs=2 atOnce=6",
		"-a 1-3 -n64":                                         "6x32 tasks=64 gangs=2",
		"--signal=B:SIGUSR1@90":                               "1x1 USR1@90/SCRIPT",
		"--signal 12":                                         "1x1 USR2@60/STEPS",
		"--nice":                                              "1x1 nice=100",
		"--nice=7 --priority=5":                               "1x1 nice=7 priority=5",
		"--priority=TOP":                                      "1x1 priority=99",
		"--priority=0":                                        "1x1 held",
		"--deadline=now+2hours -t 5":                          "1x1 for=5m deadline",
		"--requeue --no-requeue":                              "1x1 once",
		"--no-requeue --requeue":                              "1x1 retried",
		"--job x --tasks 2 --part all --exclus":               "1x2 tasks=2 in=all exclusive",
		"-HN2 -c=3":                                           "2x3 held",
	} {
		s.expect("", options, want)
	}
}

func TestARequestThatCannotBeMetIsRefused(t *testing.T) {
	s := newSite(t)
	const notAvailable = "failed: Requested node configuration is not available\nsbatch: "
	for _, c := range []struct {
		options string
		code    int
		says    string
	}{
		{"-c33", 1, "CPU count per node can not be satisfied\nsbatch: error: Batch job submission " + notAvailable + "the job needs 1 node with 33 CPUs; partition cpu has 8 nodes that it may use, with at most 32 CPUs, 128G of memory\n"},
		{"--mem=129G", 1, "Memory specification can not be satisfied"},
		{"-p roomy -c17", 1, "17 CPUs, 136G of memory"},
		{"-N9", 1, notAvailable + "the job needs 9 nodes"},
		{"-n257", 1, "or more nodes that can hold equal shares"},
		{"-p all -N12 -c17", 1, "has only 11 nodes that large"},
		{"-G1", 1, notAvailable + "the job needs 1 node with 1 CPU, gpu:v100:1"},
		{"-p gpu --gres=gpu:5", 1, notAvailable},
		{"-N5 -C [r1|r2]", 1, "too few that meet its constraint together"},
		{"-C r1&r2", 1, "rule out all of partition cpu"},
		{"-w a1", 1, "needs a1, which its partition"},
		{"-p all -w v1 -c17", 1, "and v1 has 16 CPUs"},
		{"-N3 --reservation=HPC_Course", 1, "has 2 nodes that it may use"},
		{"--test-only -c33", 1, "allocation failure: Requested node configuration is not available\n"},
		{"-w zz", 1, "Invalid node name specified\nsbatch: there is no node zz"},
		{"-w c1 -x c1", 1, "Invalid node name specified"},
		{"-C r1|zz", 1, "Invalid feature specification\nsbatch: no node has the feature zz"},
		{"-C (r1", 1, "Invalid feature specification"},
		{"--gres=fpga:1", 1, "Invalid generic resource"},
		{"--gres=gpu:1:2:3", 1, "Invalid generic resource"},
		{"-p cpu,zz", 1, "invalid partition specified: zz\n"},
		{"--reservation=zz", 1, "Requested reservation is invalid"},
		{"-N2 -n5 --ntasks-per-node=2", 1, "More processors requested than permitted"},
		{"--mem=1 --mem-per-gpu=1", 1, "mutually exclusive"},
		{"-c2 --cpus-per-gpu=2 -G1", 1, "mutually exclusive"},
		{"-n3 --ntasks-per-gpu=2", 1, "multiple of"},
		{"--deadline=2001-01-01", 1, "Requested time limit is invalid"},
		{"--time-min=10 -t5", 1, "Invalid time-min"},
		{"--nice=-1", 1, "Invalid nice value"},
		{"-A a=b", 1, "Invalid account"},
		{"--mincpus=0", 1, `Invalid numeric value "0" for --mincpus.`},
		{"--export-file=/no/such/file", 1, "Could not open user environment file"},
		{"-N3-2", 255, "Maximum node count 2 is less than minimum node count 3"},
		{"-Nx", 255, "not a valid node count"},
		{"--signal=USR1@65536", 255, "Invalid --signal specification"},
		{"--signal=0", 255, "Invalid --signal specification"},
		{"--exclusive=zz", 255, "Invalid --exclusive specification"},
		{"-m zz", 255, "Invalid --distribution specification"},
		{"--kill-on-invalid-dep=1", 255, "Invalid --kill-on-invalid-dep specification"},
		{"--ex", 255, "option '--ex' is ambiguous; possibilities: '--exclude' '--exclusive'"},
		{"-n1 : -n2", 255, "heterogeneous"},
	} {
		code, printed := s.sbatch("", c.options)
		if code != c.code || !strings.Contains(printed, c.says) || s.job != nil {
			t.Errorf("%s: exit code %d, want %d and %q in\n%s", c.options, code, c.code, c.says, printed)
		}
	}
}

func TestAllThatIsRefusedIsListedAtOnce(t *testing.T) {
	script := "#!/bin/sh\n#SBATCH --container=/x\n#SBATCH --bogus\n#SBATCH -m arbitrary\n#SBATCH hetjob\n#SBATCH --bb=x\n"
	code, printed := newSite(t).sbatch(script, "--uid=ada")
	for _, want := range []string{"--container:", "'--bogus'", "line 3", "--distribution=arbitrary:", "heterogeneous", "--bb:", "--uid:"} {
		if code != exitMisuse || !strings.Contains(printed, want) {
			t.Errorf("exit code %d, want %q in\n%s", code, want, printed)
		}
	}
}

func TestAJobThatAPoolWouldServeIsNotRefused(t *testing.T) {
	s := newSite(t)
	s.verdict = func(model.Demand) model.Check {
		return model.Check{Explanation: model.Explanation{Blockers: []model.Blocker{{Code: model.QuotaExceeded}}}}
	}
	s.expect("", "-N20 -c96", "20x96")
}

func TestAPlainJobDoesNotReadTheNodes(t *testing.T) {
	s := newSite(t)
	s.expect("", "-a 1-9 -t 5 -p gpu", "9x1 in=gpu for=5m")
	if s.readsNodes {
		t.Error("the nodes were read")
	}
}

func TestAFlexibleJobTakesWhatLetsItStartNow(t *testing.T) {
	s := newSite(t)
	s.verdict = func(d model.Demand) model.Check {
		return model.Check{StartsNow: !d.Hold && d.TaskCount <= 5 && time.Duration(d.MaxRunDuration) <= 90*time.Minute}
	}
	for options, want := range map[string]string{
		"-N2-8":                     "5x1",
		"-N2-4 --ntasks-per-node=2": "4x2 tasks=8",
		"-N1-8 -n3":                 "3x1 tasks=3",
		"-N6-8":                     "6x1",
		"-N2-8 --use-min-nodes":     "2x1",
		"-N2-8 -H":                  "2x1 held",
		"-t 60 --time-min=10":       "1x1 for=60m",
		"-t 600 --time-min=10":      "1x1 for=90m",
		"-t 600 --time-min=91":      "1x1 for=600m",
		"-t 9-0 --time-min=1-0":     "1x1 for=2880m",
		"-t 60 --time-min=10 --deadline=now+1830": "1x1 for=29m deadline",
	} {
		s.expect("", options, want)
	}
}

func TestAnAccountIsAProjectOrALabel(t *testing.T) {
	for _, c := range []struct{ tokenProject, account, project, job string }{
		{"", "genomics", "genomics", "1x1"},
		{"", "physics", "physics", "1x1"},
		{"", "grant-7", "default", "1x1 account=grant-7"},
		{"", "Lab_7", "default", "1x1 account=Lab_7"},
		{"lab", "lab", "lab", "1x1"},
		{"lab", "def-smith", "lab", "1x1 account=def-smith"},
		{"lab", "abc@v100", "lab", "1x1 account=abc@v100"},
	} {
		s := newSite(t)
		s.tokenProject = c.tokenProject
		s.expect("", "-A "+c.account, c.job)
		if s.project != c.project {
			t.Errorf("-A %s with a token for %q goes to %s, want %s", c.account, c.tokenProject, s.project, c.project)
		}
	}
}

func TestTheCommandLineOverridesVariablesAndThoseTheScript(t *testing.T) {
	s := newSite(t)
	const script = "#!/bin/sh\n#SBATCH --mem=1G -t 1 --exclusive\n"
	t.Setenv("SBATCH_MEM_PER_CPU", "2G")
	t.Setenv("SBATCH_TIMELIMIT", "2")
	t.Setenv("SBATCH_NO_REQUEUE", "")
	t.Setenv("SBATCH_OVERCOMMIT", "0")
	s.expect(script, "-n2", "1x2 4G tasks=2 exclusive for=2m once")
	s.expect(script, "-n2 --mem=3G -t3 -s", "1x2 3G tasks=2 for=3m once")
}

func TestAJobInheritsNothingThatDescribesTheJobAroundIt(t *testing.T) {
	s := newSite(t)
	s.expect("", "-p gpu -N2 -G2 --ntasks-per-gpu=2 --cpus-per-gpu=2 -m plane=2 -O --hint=nomultithread --open-mode=append --export=ALL,A=1 --profile=task -q x",
		"2x2 gpu:v100:1 tasks=4 in=gpu")
	outer := s.job.Launcher().Launch(slurmspec.Attempt{TaskCount: 2, Nodes: []string{"v1", "v2"}, Devices: 1}).Variables
	for _, variables := range []map[string]string{outer, s.variables()} {
		for name, value := range variables {
			t.Setenv(name, value)
		}
	}
	t.Setenv("SLURM_TIME_FORMAT", "relative")
	for _, options := range []string{"", "--export=ALL"} {
		s.expect("", options, "1x1")
		for name := range s.variables() {
			if strings.HasPrefix(name, "SLURM") && name != "SLURM_TIME_FORMAT" && name != "SLURM_CONF" {
				t.Errorf("%s is passed on", name)
			}
		}
	}
}

func TestWhatIsExported(t *testing.T) {
	s := newSite(t)
	t.Setenv("MINE", "own")
	t.Setenv("SLURM_MPI_TYPE", "pmi2")
	file := writeFile(t, "FILED=two\nlines\x00COPY=a-secret-token\x00")
	for options, want := range map[string]string{
		"":                                   "own||pmi2|",
		"--export=NONE":                      "||pmi2|",
		"--export=MINE,FILED=x":              "own|x|pmi2|",
		"--export-file=" + file:              "|two\nlines|pmi2|",
		"--export=ALL --export-file=" + file: "own|two\nlines|pmi2|",
	} {
		s.expect("", options, "1x1")
		v := s.variables()
		if got := strings.Join([]string{v["MINE"], v["FILED"], v["SLURM_MPI_TYPE"], v["COPY"]}, "|"); got != want {
			t.Errorf("%s passes on %q, want %q", options, got, want)
		}
	}
}
