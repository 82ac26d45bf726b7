//go:build real

package e2e

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

var (
	faultCount = flag.Int("faults", 30, "how many of TestChaos's faults must strike")
	chaosSeed  = flag.Uint64("seed", 1, "chooses its jobs and faults; their timing still varies")
)

// longRun is the number of faults within which every kind of them must strike.
const longRun = 1000

// inBackground runs a workload. If that fails the test and stops, the channel gives the zero value.
func inBackground[T any](run func() T) <-chan T {
	result := make(chan T, 1)
	go func() {
		defer close(result)
		result <- run()
	}()
	return result
}

func TestChaos(t *testing.T) {
	t.Parallel()
	a := newArena(t, "")
	ctx, stop := context.WithCancel(t.Context())
	injecting, calm := context.WithCancel(t.Context())
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*chaosSeed, stream)) }
	loaded := inBackground(func() []*trackedJob { return a.load(ctx, random(1)) })
	written := inBackground(func() []*trackedObject { return a.runObjects(injecting, random(3)) })
	aimed := []<-chan []*trackedJob{
		inBackground(func() []*trackedJob { return a.runDrills(injecting) }),
		inBackground(func() []*trackedJob { return a.runWorkflow(injecting) }),
	}
	for i, x := range a.exercises() {
		aimed = append(aimed, inBackground(func() []*trackedJob { return a.repeatExercise(injecting, x, random(4+uint64(i))) }))
	}
	counts := a.inject(random(2), *faultCount)
	calm()
	var jobs []*trackedJob
	for _, more := range aimed {
		jobs = append(jobs, <-more...)
	}
	jobs = append(jobs, a.makeUpExercises()...)
	stop()
	jobs = append(jobs, <-loaded...)
	objects := <-written
	a.resumeNodes()
	c := a.check(jobs)
	a.checkObjects(c, objects)
	a.awaitNothingHeld()
	t.Logf("seed %d: %d jobs, %d attempts, %d violations, after at least %d faults: %v", *chaosSeed, len(jobs), c.attempts, len(c.violations), *faultCount, counts)
	for _, command := range commands {
		t.Log(a.typed.report(command))
	}
	t.Logf("%d jobs ran on a VM that another job had used, and %d VMs were made", c.reuses, a.cloud.Stats().Created)
	if c.reuses == 0 {
		t.Error("no VM passed from one job to another, so the run says nothing of warm VMs")
	}
	t.Logf("seen to be as promised: %v", c.proved)
	promises := []string{provedObject, provedOutputs, provedSignal, provedUpdate, provedUsage, provedWholeStream}
	if *faultCount >= longRun {
		promises = append(promises, provedCutStream, provedCutLog)
	}
	for _, promise := range promises {
		if c.proved[promise] == 0 {
			t.Errorf("there were no %s, so the run says nothing of them", promise)
		}
	}
	for _, violation := range c.violations {
		t.Error(violation)
	}
	for _, d := range a.drillsLeft() {
		t.Errorf("no %s took effect on a task stranded by %q, so the run says nothing of that", d.command, d.cut)
	}
	for _, restart := range restarts {
		count := a.typed.count(restart, stageOutlived)
		t.Logf("%s: %d drills in which the task ran on", restart, count)
		if count == 0 {
			t.Errorf("no task was seen to outlive %q", restart)
		}
	}
	for _, f := range a.faults() {
		if *faultCount >= longRun && counts[f.name] == 0 {
			t.Errorf("%q never struck, so the run says nothing of it", f.name)
		}
	}
}

func TestTheCheckerSeesBrokenFencing(t *testing.T) {
	t.Parallel()
	a := newArena(t, "")
	j := &trackedJob{name: "job0", location: "local", beats: 300, recorded: true}
	a.submit(j, rig.Job(a.script(j, "true"), "maxRetryCount: 1"))
	a.servers[0].Await(j.id, model.JobRunning)
	node := a.servers[0].Attempts(j.id)[0].Node
	guards := append([]int{a.agents[node[1]-'0'].PID()}, rig.Supervisors(a.spools+"/"+node)...)
	signal := func(signal syscall.Signal) {
		for _, pid := range guards {
			_ = syscall.Kill(pid, signal)
		}
	}
	signal(syscall.SIGSTOP) // With the agent and its supervisor frozen, nothing pauses the task.
	defer signal(syscall.SIGCONT)
	contains(t, strings.Join(a.check([]*trackedJob{j}).violations, "\n"), "ran twice at once")
}

func TestTheCheckerSeesBrokenDurability(t *testing.T) {
	t.Parallel()
	a := newArena(t, "&synchronous_commit=off")
	conn := rig.Must(pgx.Connect(t.Context(), a.database))
	rig.Must(conn.Exec(t.Context(), "CHECKPOINT"))
	writers, _ := conn.Query(t.Context(), "SELECT pid FROM pg_stat_activity WHERE backend_type LIKE '%writer'") // CollectRows has the error
	for _, pid := range rig.Must(pgx.CollectRows(writers, pgx.RowTo[int])) {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // A background writer might otherwise save the commit by chance.
	}
	j := &trackedJob{name: "job0", location: "local"}
	a.submit(j, held)
	a.killPostgres()
	contains(t, strings.Join(a.check([]*trackedJob{j}).violations, "\n"), "an acknowledged job is lost")
}

// The damage is done behind the servers' backs, so this shows that the checker's evidence comes from what is really stored.
func TestTheCheckerSeesDamage(t *testing.T) {
	t.Parallel()
	a := newArena(t, "")
	o := &trackedObject{name: "object"}
	a.changeObject(o, rand.New(rand.NewPCG(1, 1)))
	j := longJob("job0")
	j.hasFiles = true
	equal(t, "the task's start", a.startSignalled(j), true)
	a.signal(j, "HUP")
	a.records.AwaitLines(j.name+".signals", 1)
	a.ask(j, "signal", `{"signal": "HUP"}`, &requests{})
	a.records.AwaitLines(j.name+".signals", 2)
	a.hurry(j)
	a.servers[0].Await(j.id, model.JobSucceeded)

	bucket := filepath.Join(a.buckets, model.ProjectBucket("default"))
	results := filepath.Join(bucket, model.AttemptOutputsFolder(j.uid, 0, 0), "results")
	equal(t, "cutting the object", os.Truncate(filepath.Join(bucket, o.name), 0), nil)
	equal(t, "cutting an output", os.Truncate(filepath.Join(results, "copy"), 1000), nil)
	equal(t, "removing the other", os.Remove(filepath.Join(results, "run")), nil)
	conn := rig.Must(pgx.Connect(t.Context(), a.database))
	rig.Must(conn.Exec(t.Context(), `DELETE FROM usage_attempts;
		DELETE FROM logs WHERE seq = (SELECT min(seq) FROM logs WHERE stream = $$`+string(model.Stdout)+`$$)`))

	c := a.check([]*trackedJob{j})
	a.checkObjects(c, []*trackedObject{o})
	contains(t, strings.Join(c.violations, "\n"), "the object is not intact", "results/copy of task 0 is not intact", "1 of its 2 outputs",
		"no record of its use", "the report of usage", "HUP 2 times", "a gap or a repeat")
}

func moved(edges ...string) (events []*batchpb.StatusEvent) {
	for _, edge := range edges {
		events = append(events, &batchpb.StatusEvent{Description: "Job state is set from " + edge})
	}
	return events
}

// Each case spoils the evidence of a job whose one task succeeded at its second attempt.
func TestTheCheckerSeesEachViolation(t *testing.T) {
	for want, spoil := range map[string]func(*trackedJob, *evidence){
		"":                               func(*trackedJob, *evidence) {},
		"lost or replaced":               func(_ *trackedJob, e *evidence) { e.job.Uid = "other" },
		"moved from QUEUED to SUCCEEDED": func(_ *trackedJob, e *evidence) { e.job.Status.StatusEvents = moved("QUEUED to SUCCEEDED") },
		"clients saw":                    func(j *trackedJob, _ *evidence) { j.seen = append(j.seen, observation{state: "SCHEDULED"}) },
		"after an acknowledged cancel":   func(j *trackedJob, _ *evidence) { j.seen[1].stopped = true },
		"nobody cancelled it": func(_ *trackedJob, e *evidence) {
			e.job.Status.StatusEvents = moved("CANCELLATION_IN_PROGRESS to CANCELLED")
		},
		"a gap or a repeat":                 func(_ *trackedJob, e *evidence) { e.logs[attemptKey{0, 0}] = "a 1\na 1\n" },
		"with 1 of its 2 lines":             func(_ *trackedJob, e *evidence) { e.logs[attemptKey{0, 1}] = "b 1\n" },
		"again when it was SUCCEEDED":       func(_ *trackedJob, e *evidence) { e.attempts[0].State = model.TaskSucceeded },
		"again when it was FAILED":          func(_ *trackedJob, e *evidence) { e.attempts[0].State = model.TaskFailed },
		"has not ended":                     func(_ *trackedJob, e *evidence) { e.attempts[0].Outcome = nil },
		"assigned again when it was FAILED": func(_ *trackedJob, e *evidence) { e.attempts[0].State = model.TaskFailed },
		"ran again after its success":       func(_ *trackedJob, e *evidence) { e.notes = []string{"0 b 1", "0 b 2", "0 a 1"} },
		"twice at once":                     func(_ *trackedJob, e *evidence) { e.notes = append(e.notes, "0 a 2") },
		"3 times in 2 attempts":             func(_ *trackedJob, e *evidence) { e.notes = append([]string{"0 z 1"}, e.notes...) },
		"only 1 of its 2 tasks":             func(_ *trackedJob, e *evidence) { e.job.TaskGroups[0].TaskCount = 2 },
	} {
		c := &checker{}
		j := &trackedJob{uid: "u", beats: 2, recorded: true, seen: []observation{{state: "QUEUED"}, {state: "RUNNING"}}}
		e := evidence{
			job: &batchpb.Job{Uid: "u", TaskGroups: []*batchpb.TaskGroup{{TaskCount: 1}}, Status: &batchpb.JobStatus{
				State: batchpb.JobStatus_SUCCEEDED, StatusEvents: moved("QUEUED to SCHEDULED", "SCHEDULED to RUNNING", "RUNNING to SUCCEEDED"),
			}},
			attempts: []model.Attempt{
				{State: model.TaskPending, Outcome: &model.Outcome{Cause: model.CauseNodeLost}},
				{Number: 1, State: model.TaskSucceeded, Outcome: &model.Outcome{}},
			},
			logs:  map[attemptKey]string{{0, 0}: "a 1\n", {0, 1}: "b 1\nb 2\n"},
			notes: []string{"0 a 1", "0 b 1", "0 b 2"},
		}
		spoil(j, &e)
		c.checkJob(j, e)
		c.expect(t, "a spoilt job", want)
	}
	c := &checker{}
	c.count([]*trackedJob{{uid: "u"}}, []model.JobSummary{{UID: "u"}, {UID: "again"}})
	contains(t, strings.Join(c.violations, "\n"), "a double")
}

// Each case is a job whose one task ran, was reopened, and then succeeded.
func TestTheCheckerJudgesAReopenedJob(t *testing.T) {
	accepted, unanswered := requests{accepted: 1}, requests{unanswered: 1}
	for name, test := range map[string]struct {
		firstEnd          string
		taskSucceeded     bool // in its first attempt
		retries, requeues requests
		lateNotes         []string
		want              string
	}{
		"retried":                   {firstEnd: "FAILED", retries: accepted},
		"retried without an answer": {firstEnd: "FAILED", retries: unanswered},
		"requeued after a failure":  {firstEnd: "FAILED", requeues: accepted},
		"requeued after a success":  {firstEnd: "SUCCEEDED", taskSucceeded: true, requeues: accepted},
		"reopened by nobody":        {firstEnd: "FAILED", want: "reopened 1 times for 0 requests"},
		"retried twice":             {firstEnd: "FAILED", retries: requests{accepted: 2}, want: "an acknowledged retry is lost"},
		"retried after a success":   {firstEnd: "SUCCEEDED", retries: accepted, want: "after its success without a requeue"},
		"a good task retried":       {firstEnd: "FAILED", taskSucceeded: true, retries: accepted, want: "undone without a requeue"},
		"the first copy runs on":    {firstEnd: "FAILED", retries: accepted, lateNotes: []string{"0 a 2"}, want: "twice at once"},
	} {
		j := &trackedJob{uid: "u", beats: 1, recorded: true, retries: test.retries, requeues: test.requeues}
		j.seen = []observation{{state: test.firstEnd}, {state: "QUEUED"}, {state: "RUNNING"}}
		first := model.Attempt{State: model.TaskFailed, Outcome: &model.Outcome{Cause: model.CauseNodeLost}}
		if test.taskSucceeded {
			first = model.Attempt{State: model.TaskSucceeded, Outcome: &model.Outcome{}}
		}
		events := moved("QUEUED to SCHEDULED", "SCHEDULED to RUNNING", "RUNNING to "+test.firstEnd,
			test.firstEnd+" to QUEUED", "QUEUED to SCHEDULED", "SCHEDULED to RUNNING", "RUNNING to SUCCEEDED")
		c := &checker{}
		c.checkJob(j, evidence{
			job: &batchpb.Job{
				Uid: "u", TaskGroups: []*batchpb.TaskGroup{{TaskCount: 1}},
				Status: &batchpb.JobStatus{State: batchpb.JobStatus_SUCCEEDED, StatusEvents: events},
			},
			attempts: []model.Attempt{
				first,
				{Number: 1, State: model.TaskSucceeded, Outcome: &model.Outcome{}},
			},
			logs:  map[attemptKey]string{{0, 0}: "a 1\n", {0, 1}: "b 1\n"},
			notes: append([]string{"0 a 1", "0 b 1"}, test.lateNotes...),
		})
		c.expect(t, name, test.want)
	}
}
