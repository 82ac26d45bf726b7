package state_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/record"
)

func TestAnOperationIsDoneOnceTheTasksHaveLeftTheirNodes(t *testing.T) {
	for verb, during := range map[string]model.JobState{record.VerbCancel: model.JobCancelling, record.VerbDelete: model.JobDeleting} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t)
			a := w.node("n1", 1)
			job := w.submit(model.Demand{TaskCount: 3, Retry: model.RetryPolicy{MaxRetries: 1}})
			w.operate(verb, job)
			equal(t, "the job", w.job(job).State, during)
			equal(t, "the operation's end", w.db.operations[0].EndTime, time.Time{})
			contains(t, w.events(job), "by bob.")

			w.obeyStops(a)
			equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Failed: 1, Cancelled: 1, Unexecuted: 2})
			equal(t, "the job", w.job(job).State, model.JobCancelled)
			equal(t, "the operation's end", w.db.operations[0].EndTime, w.now)
			equal(t, "whether the job is deleted", w.db.deleted[job], verb == record.VerbDelete)
		})
	}
}

func TestCancellingAFinishedJobChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{})
	w.run(job, 0, exit(0))
	w.operate(record.VerbCancel, job)
	equal(t, "the job", w.job(job).State, model.JobSucceeded)
	equal(t, "the operation's end", w.db.operations[0].EndTime, w.now)
	refused(t, w.try(state.Hold{Job: job, Name: w.job(job).Name, Held: true}), model.FailedPrecondition, "job1 has ended")
}

func TestAHeldJobStartsNothingUntilItIsReleased(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 2})
	w.apply(state.Hold{Job: job, Held: true, By: "bob"})
	w.apply(state.Hold{Job: job, Held: true, By: "bob"})
	w.run(job, 0, exit(0))
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Pending: 1})
	equal(t, "the events that tell of the hold", strings.Count(w.events(job), "Job is held by bob."), 1)

	if err := w.machine.Apply(w.now, state.Hold{Job: job}); err != nil {
		t.Fatal(err)
	}
	w.machine.Schedule(w.now)
	change := w.machine.EndTurn().Changes.Jobs[0]
	equal(t, "the tasks", change.Tasks, model.TaskCounts{Succeeded: 1, Assigned: 1})
	equal(t, "whether the history is to be trimmed", change.EventsRepeat, true)
}

func TestTasksAreCancelledOneByOne(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 1)
	job := w.submit(model.Demand{TaskCount: 4})
	w.apply(state.CancelTasks{Job: job, Tasks: []int{0, 2, 9}, By: "bob"})
	contains(t, w.events(job), "Tasks 0,2 are cancelled by bob.")
	w.obeyStops(a)
	w.run(job, 1, exit(0))
	w.run(job, 3, exit(0))
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 2, Failed: 1, Cancelled: 1, Unexecuted: 1})
	equal(t, "the job", w.job(job).State, model.JobCancelled)

	gang := w.submit(model.Demand{TaskCount: 2, Gang: 2})
	refused(t, w.try(state.CancelTasks{Job: gang, Tasks: []int{0}}), model.FailedPrecondition, "only the whole job")
}

func TestACancellationOverridesARequeue(t *testing.T) {
	w := newWorld(t)
	a := w.node("n1", 2)
	job := w.submit(model.Demand{TaskCount: 2})
	refused(t, w.try(state.Requeue{Job: job, Tasks: []int{5}}), model.FailedPrecondition, "no such task")
	w.apply(state.Requeue{Job: job})
	w.apply(state.CancelTasks{Job: job, Tasks: []int{1}})
	w.obeyStops(a)
	equal(t, "the requeued task", w.attempts(job, 0), []string{"0 PENDING REQUEUED", "0 ASSIGNED"})
	equal(t, "the cancelled task", w.attempts(job, 1), []string{"0 FAILED CANCELLED"})
}

func TestARetryRunsTheFailedTasksWithAllTheirRetries(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 2)
	job := w.submit(model.Demand{TaskCount: 2, Retry: model.RetryPolicy{MaxRetries: 1}})
	refused(t, w.reopen(job), model.FailedPrecondition, "only a job that has finished")
	w.run(job, 0, exit(0))
	w.run(job, 1, exit(1))
	w.run(job, 1, exit(1))

	equal(t, "the refusal", w.reopen(job), nil)
	equal(t, "the tasks", w.job(job).Tasks, model.TaskCounts{Succeeded: 1, Assigned: 1})
	w.run(job, 1, exit(0))
	equal(t, "the attempts", w.attempts(job, 1), []string{"0 PENDING EXIT_CODE", "1 PENDING EXIT_CODE", "0 SUCCEEDED"})
	refused(t, w.reopen(job), model.FailedPrecondition, "has no failed task")

	equal(t, "the refusal", w.reopen(job, model.TaskSucceeded), nil)
	equal(t, "the tasks of a whole new run", w.job(job).Tasks, model.TaskCounts{Assigned: 2})
}

func TestTheQueueClockStartsAgainWithARetryAndOutlastsARestart(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *model.ClusterConfig) { c.Queues[0].MaxQueueDuration = model.Duration(time.Minute) })
	job := w.submit(model.Demand{})
	w.wait(time.Minute)
	equal(t, "the reason", w.job(job).Reason, string(model.QueueLimit))

	equal(t, "the refusal", w.reopen(job), nil)
	w.wait(59 * time.Second)
	w.restart()
	equal(t, "the job after 59 seconds", w.job(job).State, model.JobQueued)
	w.wait(time.Second)
	equal(t, "the job after a minute", w.job(job).State, model.JobFailed)
}

func TestAJobWaitsForItsBeginTime(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	const delay = 300 * time.Millisecond
	job := w.submit(model.Demand{BeginTime: w.now.Add(delay)})
	equal(t, "the reason", w.job(job).Reason, string(model.BeginTime))
	equal(t, "the next turn", w.machine.NextWake(), w.now.Add(delay))
	w.wait(delay)
	equal(t, "the attempts", w.attempts(job, 0), []string{"0 ASSIGNED"})
	equal(t, "the time that it waited", w.job(job).Waits[0].Waited, model.Duration(delay))
}

func TestDependencies(t *testing.T) {
	for _, c := range []struct {
		dependency model.Dependency
		exitCode   int
		want       model.JobState
	}{
		{model.Dependency{State: "SUCCEEDED"}, 0, model.JobScheduled},
		{model.Dependency{State: "FAILED"}, 1, model.JobScheduled},
		{model.Dependency{State: "FINISHED"}, 1, model.JobScheduled},
		{model.Dependency{State: "SUCCEEDED"}, 1, model.JobQueued},
		{model.Dependency{State: "SUCCEEDED", Fatal: true}, 1, model.JobFailed},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 3)
			c.dependency.Number = w.submit(model.Demand{})
			demand := model.Demand{After: []model.Dependency{c.dependency}}
			early := w.submit(demand)
			equal(t, "the job while the other runs", w.job(early).State, model.JobQueued)
			w.run(c.dependency.Number, 0, exit(c.exitCode))
			late := w.submit(demand)
			equal(t, "the jobs", []model.JobState{w.job(early).State, w.job(late).State}, []model.JobState{c.want, c.want})
		})
	}
}

func TestARetryOfTheOtherJobMeetsADependency(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	first := w.submit(model.Demand{})
	second := w.submit(model.Demand{After: []model.Dependency{{Number: first, State: "SUCCEEDED"}}})
	w.run(first, 0, exit(1))
	equal(t, "the reason", w.job(second).Reason, string(model.DependencyNeverSatisfied))
	equal(t, "the refusal", w.reopen(first), nil)
	w.run(first, 0, exit(0))
	equal(t, "the attempts", w.attempts(second, 0), []string{"0 ASSIGNED"})
}

func TestWaitingHelpsAtNoDepthBehindAStuckJob(t *testing.T) {
	for name, c := range map[string]struct {
		first        model.Demand
		fails, helps bool
	}{
		"it runs":       {helps: true},
		"it has failed": {fails: true},
		"it is held":    {first: model.Demand{Hold: true}},
		"it never fits": {first: model.Demand{PerTask: model.Resources{CPUMilli: 64_000}}},
	} {
		w := newWorld(t)
		w.node("n1", 1)
		chain := []int64{w.submit(c.first)}
		for i := range 12 {
			chain = append(chain, w.submit(model.Demand{After: []model.Dependency{{Number: chain[i], State: "SUCCEEDED"}}}))
		}
		if c.fails {
			w.run(chain[0], 0, exit(1))
		}
		for _, job := range chain[1:] {
			equal(t, name+": waiting helps", w.machine.Explain(w.now, job, true).Blockers[0].WaitingHelps, c.helps)
		}
	}
}

func TestAPreviewChangesNothing(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	demand := model.Demand{TaskCount: 1, Parallelism: 1, Queue: model.DefaultQueue, PerTask: model.Resources{CPUMilli: 2000}}
	wait := w.machine.Preview(w.now, (&store.Submission{Demand: demand}).Job(), state.Results{}, true)
	equal(t, "the blocker", wait.Blockers[0].Code, model.NeverFits)
	equal(t, "the size of the turn", w.machine.TurnBytes(), 0)
}

func TestAQueueWithJobsCannotBeRemoved(t *testing.T) {
	w := newWorld(t)
	w.configure(func(c *model.ClusterConfig) {
		c.Queues = append(c.Queues, model.Queue{Name: "short", State: model.QueueUp, Weight: 1})
	})
	job := w.submit(model.Demand{Queue: "short"})
	removal := state.RemoveEntry{Kind: "queue", Name: "short"}
	refused(t, w.try(removal), model.FailedPrecondition, "still has jobs")
	w.operate(record.VerbCancel, job)
	w.apply(removal)
	equal(t, "the queues", len(w.db.config.Queues), 1)
}

func TestAJobStartsTasksOnlyWhileItHasItsRights(t *testing.T) {
	const token = model.Grantor(7)
	allow := func(buckets ...string) func(*world) {
		return func(w *world) {
			w.configure(func(c *model.ClusterConfig) {
				c.Projects = []model.Project{{Name: "lab", Allow: model.Allow{Buckets: buckets}}}
			})
		}
	}
	admins := func(admins record.Admins) func(*world) {
		return func(w *world) { w.apply(state.SetAdmins{Admins: admins}) }
	}
	for name, c := range map[string]struct {
		demand        model.Demand
		grant, revoke func(*world)
	}{
		"a project's permission": {
			demand: model.Demand{Confined: true, Needs: []model.Permission{{List: model.AllowBuckets, Name: "data"}}},
			grant:  allow("data"), revoke: allow("other"),
		},
		"an admin's token":           {grant: admins(record.Admins{Tokens: []model.Grantor{token}}), revoke: admins(record.Admins{})},
		"another token of its owner": {grant: admins(record.Admins{Users: []string{"ada"}}), revoke: admins(record.Admins{Users: []string{"bob"}})},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n1", 1)
			c.grant(w)
			c.demand.TaskCount = 2
			job := w.submitAs(store.Submission{Owner: "ada", Grantor: token, Demand: c.demand})
			c.revoke(w)
			refused(t, w.try(state.Requeue{Job: job}), model.PermissionDenied, "NOT_PERMITTED")
			w.run(job, 0, exit(0))
			equal(t, "the reason", w.job(job).Reason, string(model.NotPermitted))
			c.grant(w)
			equal(t, "the attempts", w.attempts(job, 1), []string{"0 ASSIGNED"})
		})
	}
}

func TestEachChangeOfStateIsNotifiedOnce(t *testing.T) {
	const topic = "projects/lab/topics/news"
	w := newWorld(t)
	a := w.node("n1", 1)
	w.configure(func(c *model.ClusterConfig) { c.Topics = []model.Topic{{Name: topic}} })
	job := w.submit(model.Demand{TaskCount: 3, Notify: []model.Subscription{
		{Topic: topic, State: "CANCELLED"}, {Topic: topic, OfTasks: true}, {Topic: topic, OfTasks: true, State: "FAILED"}, {Topic: "gone"},
	}})
	w.operate(record.VerbCancel, job)
	w.obeyStops(a)
	var got []string
	for _, n := range w.db.notifications {
		got = append(got, fmt.Sprint(n.Attributes["NewJobState"], n.Attributes["NewTaskState"], n.Tasks))
	}
	equal(t, "the notifications", got, []string{"ASSIGNED&{0 0}", "UNEXECUTED&{1 2}", "FAILED&{0 0}", "CANCELLED<nil>"})
}

func TestATurnsSizeCountsTheTextThatItWrites(t *testing.T) {
	w := newWorld(t)
	job := w.submit(model.Demand{})
	user := strings.Repeat("x", 100_000)
	equal(t, "the refusal", w.machine.Apply(w.now, state.Hold{Job: job, Held: true, By: user}), nil)
	if size := w.machine.TurnBytes(); size < len(user) || size > 2*len(user) {
		t.Errorf("a turn that writes %d bytes counts %d", len(user), size)
	}
	w.turn()
	equal(t, "the size of the next turn", w.machine.TurnBytes(), 0)
}

func TestADependencyThatWasMetStaysMet(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 1)
	first := w.submit(model.Demand{})
	demand := model.Demand{Hold: true, After: []model.Dependency{{Number: first, State: "SUCCEEDED", Fatal: true}}}
	early := w.submit(demand)
	w.run(first, 0, exit(0))
	late := w.submit(demand)
	equal(t, "the refusal", w.reopen(first, model.TaskSucceeded), nil)
	w.run(first, 0, exit(1))
	w.restart()
	equal(t, "the jobs", []model.JobState{w.job(early).State, w.job(late).State}, []model.JobState{model.JobQueued, model.JobQueued})
}
