package candorapi

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestProjectsAreGatheredFromTheClusterFileJobsAndTokens(t *testing.T) {
	got := summarizeProjects(
		[]model.Project{{Name: "lab", Accounts: []string{"lab_7", "Grant_2"}}},
		[]store.Submitter{{Project: "lab", User: "bob"}, {Project: "lab", User: "ada", Value: "lab_7"}, {Project: "lab", User: "ada", Value: "lab"}, {Project: "old", User: "cy", Value: "x"}},
		[]model.Token{
			{User: "ada", Role: "admin", Project: "lab"}, {User: "ada", Role: "submitter", Project: "lab"}, {User: "ci", Role: "submitter"},
			{User: "eve", Role: "viewer", Project: "new"}, {User: "n1", Role: "agent"},
		},
	)
	want := []model.ProjectSummary{
		{Name: "lab", Members: []model.Member{{User: "ada", Admin: true}, {User: "bob"}, {User: "ci"}}, Accounts: []string{"Grant_2", "lab_7"}},
		{Name: "new", Members: []model.Member{{User: "ci"}}, Accounts: []string{}},
		{Name: "old", Members: []model.Member{{User: "ci"}, {User: "cy"}}, Accounts: []string{"x"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
