package auth

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestWhoMayDoWhatToAJob(t *testing.T) {
	job := func(d model.Demand) *store.Job {
		return &store.Job{Name: model.JobName{Project: "lab", ID: "job"}, Owner: "ada", Demand: d}
	}
	jobs := map[string]*store.Job{
		"confined":   job(model.Demand{Confined: true}),
		"sbatch":     job(model.Demand{Confined: true, Slurm: &model.Slurm{}}),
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

func TestAnIssuersJobKeepsItsRightsWhileItsOwnRuleStands(t *testing.T) {
	rule := func(repository, role string) model.ClaimRule {
		return model.ClaimRule{Claims: map[string]string{"repository": repository, "ref": "main"}, Project: "lab", Role: role}
	}
	issuer := model.Issuer{Name: "ci", URL: "https://ci.example"}
	rights := store.AttemptRights{Grantor: issuer.Grantor(rule("a", "submitter"))}
	for _, c := range []struct {
		rules []model.ClaimRule
		want  bool
	}{
		{[]model.ClaimRule{rule("b", "submitter"), rule("a", "submitter")}, true},
		{[]model.ClaimRule{rule("b", "submitter")}, false},
		{[]model.ClaimRule{rule("a", "viewer")}, false},
	} {
		issuer.Rules = c.rules
		guard := NewGuard(Options{Config: func() *model.ClusterConfig { return &model.ClusterConfig{Issuers: []model.Issuer{issuer}} }})
		if got := guard.stillGranted(rights); got != c.want {
			t.Errorf("%+v: got %v", c.rules, got)
		}
	}
}
