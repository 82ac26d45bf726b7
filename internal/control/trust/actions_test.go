package trust

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// personal is the demand of a confined job from sbatch.
var personal = model.Demand{Confined: true, JobToken: true}

func TestWhoMayDoWhatToAJob(t *testing.T) {
	job := func(d model.Demand) *store.Job {
		return &store.Job{Name: model.JobName{Project: "lab", ID: "job"}, Owner: "ada", Demand: d}
	}
	jobs := map[string]*store.Job{
		"confined":   job(model.Demand{Confined: true}),
		"sbatch":     job(personal),
		"unconfined": job(model.Demand{}),
	}
	const all = "stop run read"
	for _, c := range []struct {
		who    string
		caller Caller
		may    map[string]string
	}{
		{"the owner", Caller{User: "ada", Role: Submitter, Project: "lab"}, map[string]string{"confined": all, "sbatch": all, "unconfined": "stop"}},
		{"the owner as a viewer", Caller{User: "ada", Role: Viewer}, map[string]string{"confined": "read", "sbatch": "read"}},
		{"a colleague", Caller{User: "bob", Role: Submitter}, map[string]string{"confined": all, "sbatch": "stop", "unconfined": "stop"}},
		{"a viewer", Caller{User: "bob", Role: Viewer}, map[string]string{"confined": "read"}},
		{"the project's admin", Caller{User: "lead", Role: Admin, Project: "lab"}, map[string]string{"confined": all, "sbatch": all, "unconfined": "stop"}},
		{"another project's admin", Caller{User: "ada", Role: Admin, Project: "rival"}, nil},
		{"the cluster's admin", Caller{User: "root", Role: Admin, Trusted: true}, map[string]string{"confined": all, "sbatch": all, "unconfined": all}},
		{"an agent", Caller{User: "ada", Role: Agent}, nil},
	} {
		for kind, job := range jobs {
			for word, action := range map[string]Action{"stop": Stop, "run": Run, "read": ReadEnvironment} {
				err := c.caller.May(action, job)
				if want := strings.Contains(c.may[kind], word); (err == nil) != want {
					t.Errorf("%s, %s, %s job: got %v, want allowed = %v", c.who, word, kind, err, want)
				}
			}
		}
	}
}

func TestNobodyRunsAJobAgainWithRightsThatTheyLack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owner := drawCaller(t)
		if owner.Check(Submit, "lab") != nil {
			owner = callerOf(owner.User, Submitter, "lab")
		}
		job := &store.Job{Name: model.JobName{Project: "lab", ID: "job"}, Owner: owner.User}
		if rapid.Bool().Draw(t, "personal") {
			job.Demand = personal
		}
		job.Demand.Confined = !owner.Trusted
		if err := owner.May(Run, job); err != nil {
			t.Fatalf("the owner is refused: %v", err)
		}

		caller := drawCaller(t)
		if caller.May(Run, job) != nil {
			return
		}
		if err := caller.Check(Submit, "lab"); err != nil {
			t.Errorf("the caller could not submit a job there: %v", err)
		}
		if owner.Trusted && !caller.Trusted {
			t.Error("the caller's own jobs are confined, and this one is not")
		}
		_, err := caller.Grant(model.Token{User: owner.User, Role: string(Submitter), Project: "lab"}, 0, time.Time{})
		canActAsOwner := caller.User == owner.User || err == nil
		if IsPersonal(job) && !canActAsOwner {
			t.Error("the job acts as its owner, which the caller cannot")
		}
	})
}
