package jobs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

func after(job string) Reader { return file("", `candor: {after: [{job: "`+job+`"}]}`) }

func TestWhereAJobGoesAndWithWhichRights(t *testing.T) {
	type outcome struct {
		queue, pool                  string
		tasksPerNode                 int
		confined, ownUser, noAccount bool
	}
	for _, c := range []struct {
		caller   trust.Caller
		location string
		read     Reader
		want     outcome
	}{
		{root, "local", plain, outcome{queue: "day"}},
		{root, "local", withSecret, outcome{queue: "day"}},
		{root, "mars", file("", "candor: {queue: night}"), outcome{queue: "night"}},
		{root, "us-central1", plain, outcome{queue: "day", pool: "cloud", tasksPerNode: jobspec.GoogleTasksPerVM}},
		{ada, "local", plain, outcome{queue: "day", confined: true, ownUser: true}},
		{lead, "local", plain, outcome{queue: "day", confined: true, ownUser: true}},
		{ada, "us-central1", plain, outcome{queue: "day", pool: "cloud", tasksPerNode: jobspec.GoogleTasksPerVM, confined: true, noAccount: true}},
		{ada, "cluster", plain, outcome{queue: "day", pool: "kube", tasksPerNode: 1, confined: true}},
	} {
		job := start(t).mustSubmit(c.caller, model.JobName{Project: "lab", Location: c.location}, c.read)
		d := job.Demand
		got := outcome{d.Queue, d.Pool, d.TasksPerNode, d.Confined, slices.Contains(d.Features, model.FeatureUsers), d.NoAccount}
		if got != c.want {
			t.Errorf("%s in %s: got %+v, want %+v", c.caller.User, c.location, got, c.want)
		}
		if job.Owner != c.caller.User || job.Grantor != c.caller.Grantor {
			t.Errorf("the job of %s has the owner %s and the grantor %d", c.caller.User, job.Owner, job.Grantor)
		}
	}
}

func TestSubmitAndCheckRefuseAlike(t *testing.T) {
	f := start(t)
	f.mustSubmit(root, model.JobName{Project: "rival", Location: "local", ID: "hidden"}, plain)
	f.mustSubmit(ada, named("taken"), plain)
	for _, c := range []struct {
		caller trust.Caller
		name   model.JobName
		read   Reader
		kind   model.Kind
		says   string
	}{
		{viewer, named("new"), plain, model.PermissionDenied, "may not submit"},
		{rival, named("new"), plain, model.PermissionDenied, "this token is for the project rival"},
		{ada, model.JobName{Project: store.AnyScope, Location: "local", ID: "new"}, plain, model.InvalidArgument, "the project"},
		{ada, model.JobName{Project: "lab", Location: "a b", ID: "new"}, plain, model.InvalidArgument, "the location"},
		{ada, named("Not_An_Id"), plain, model.InvalidArgument, "Not_An_Id"},
		{ada, named("taken"), plain, model.AlreadyExists, "already exists"},
		{ada, named("new"), file("", "candor: {queue: absent}"), model.InvalidArgument, `no queue "absent"`},
		{ada, named("new"), withSecret, model.PermissionDenied, "NOT_PERMITTED"},
		{ada, named("new"), after("new"), model.InvalidArgument, "cycle"},
		{ada, named("new"), after("absent"), model.InvalidArgument, "candor.after[0].job (line 2): there is no job absent;"},
		{ada, named("new"), file("", "dependencies: [{items: {absent: SUCCEEDED}}]"), model.InvalidArgument, "dependencies[0].items.absent (line 2): there is no job absent;"},
		{ada, named("new"), after("1"), model.InvalidArgument, "there is no job 1;"},
		{ada, named("new"), after("projects/rival/locations/local/jobs/hidden"), model.InvalidArgument, "there is no job projects/rival"},
	} {
		_, submitErr := f.Submit(f.ctx, c.caller, c.name, "", c.read)
		_, checkErr := f.Check(f.ctx, c.caller, c.name, c.read)
		for _, err := range []error{submitErr, checkErr} {
			if !errors.Is(err, c.kind) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %s with %q", err, c.kind, c.says)
			}
		}
	}
	if len(f.store.jobs) != 2 {
		t.Errorf("%d jobs are stored, want the first two alone", len(f.store.jobs))
	}
}

func TestADependencyIsFoundByIDNameOrNumber(t *testing.T) {
	f := start(t)
	first := f.mustSubmit(ada, named("first"), plain)
	for _, reference := range []string{"first", first.Name.String(), fmt.Sprint(first.Number)} {
		if got := f.mustSubmit(ada, named(""), after(reference)).Demand.After; got[0].Number != first.Number {
			t.Errorf("%s: got %+v", reference, got)
		}
	}
}

func TestCheckReportsPoolsAndSecretsAndStoresNothing(t *testing.T) {
	f := start(t)
	f.pools.blockers = []model.Blocker{{Code: model.QuotaExceeded}}
	for location, startsNow := range map[string]bool{"local": true, "us-central1": false} {
		check, err := f.Check(f.ctx, root, model.JobName{Project: "lab", Location: location}, withSecret)
		if err != nil {
			t.Fatal(err)
		}
		if check.StartsNow != startsNow || !strings.Contains(strings.Join(check.Notes, " "), "secrets/key/versions/1 does not exist") {
			t.Errorf("in %s: got %+v", location, check)
		}
	}
	if len(f.store.jobs) > 0 {
		t.Error("a check has stored a job")
	}
}

func TestARequestIDMakesOneJob(t *testing.T) {
	requestIDs := []string{"", uuid.NewString(), uuid.NewString()}
	rapid.Check(t, func(t *rapid.T) {
		f := start(t)
		jobOfRequest := map[string]string{}
		taken := map[string]bool{}
		for range rapid.IntRange(1, 6).Draw(t, "submissions") {
			requestID := rapid.SampledFrom(requestIDs).Draw(t, "request id")
			id := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "job id")
			queue := rapid.SampledFrom([]string{"day", "absent"}).Draw(t, "queue")
			view, err := f.Submit(f.ctx, ada, named(id), requestID, file("", "candor: {queue: "+queue+"}"))

			earlier, isRepeat := jobOfRequest[requestID]
			switch {
			case isRepeat:
				if err != nil || view.Stored.UID != earlier {
					t.Fatalf("a repeat of %s: got %+v, %v", earlier, view, err)
				}
			case queue == "absent" || taken[id]:
				if err == nil {
					t.Fatal("the job is accepted")
				}
			case err != nil:
				t.Fatal(err)
			default:
				taken[view.Stored.Name.ID] = true
				if requestID != "" {
					jobOfRequest[requestID] = view.Stored.UID
				}
			}
		}
		if len(f.store.jobs) != len(taken) || len(f.engine.submitted) != len(taken) {
			t.Fatalf("%d jobs were made, %d are stored, and the engine has heard of %d", len(taken), len(f.store.jobs), len(f.engine.submitted))
		}
	})
}

func TestARequestIDMustBeAUUID(t *testing.T) {
	f := start(t)
	for _, requestID := range []string{"7", uuid.Nil.String()} {
		if _, err := f.Submit(f.ctx, ada, named("job"), requestID, plain); !errors.Is(err, model.InvalidArgument) {
			t.Errorf("%s: got %v", requestID, err)
		}
	}
}

func TestAUIDHasGooglesForm(t *testing.T) {
	form := regexp.MustCompile(`^[a-z][a-z0-9-]{36}0$`)
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.StringMatching(`[a-z]([a-z0-9-]{0,61}[a-z0-9])?`).Draw(t, "id")
		if uid := newUID(id); !form.MatchString(uid) || uid == newUID(id) {
			t.Fatalf("got %s", uid)
		}
	})
}

func pending(id, owner string, specBytes int) *pendingJob {
	return &pendingJob{Submission: &store.Submission{Name: named(id), Owner: owner, Spec: make([]byte, specBytes)}, done: make(chan error, 1)}
}

func TestABatchIsBoundedInJobsAndBytes(t *testing.T) {
	for _, c := range []struct{ waiting, specBytes, want int }{
		{0, 1, 1},
		{9, 1, 10},
		{maxBatchJobs, 1, maxBatchJobs},
		{9, maxBatchBytes / 4, 4},
	} {
		s := New(nil, nil, nil, nil)
		job := pending("job", "ada", c.specBytes)
		for range c.waiting {
			s.pending <- job
		}
		if got := len(s.fillBatch(job)); got != c.want || len(s.pending) != c.waiting+1-got {
			t.Errorf("%+v: the batch has %d jobs, and %d still wait", c, got, len(s.pending))
		}
	}
}

func TestAJobThatCannotBeStoredFailsAlone(t *testing.T) {
	f := start(t)
	batch := []*pendingJob{pending("a", "ada", 1), pending("b", badOwner, 1), pending("c", "ada", 1)}
	f.commitBatch(f.ctx, batch)
	for _, job := range batch {
		if err := <-job.done; (err != nil) != (job.Owner == badOwner) {
			t.Errorf("job %s: got %v", job.Name.ID, err)
		}
	}
	if !slices.Equal(f.engine.submitted, []int64{1, 2}) {
		t.Errorf("the engine has heard of %v", f.engine.submitted)
	}
}
