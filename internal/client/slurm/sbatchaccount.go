package slurm

import (
	"errors"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/openapi/client"
)

// chooseProject names the job. Its account is either its project or a label.
func (b *submission) chooseProject() {
	project, location, _ := b.host.Settings()
	b.name = model.JobName{Project: project, Location: location, ID: jobID(b.Name)}
	switch {
	case b.accountName == "" || b.accountName == project:
	case b.isProject(b.accountName):
		b.name.Project = b.accountName
	default:
		b.Account = b.accountName
	}
}

// isProject reports whether the caller may use a project of this name. Nobody has to create a project, so for
// a token of all projects any name of the right form is one, unless it is known only as an account of the current project.
func (b *submission) isProject(name string) bool {
	if !model.IsScope(name) {
		return false
	}
	// If there are no answers, the submission waits for the server, and that refuses another's project.
	me, _ := client.Decode[struct{ Project string }](b.api.GetCaller(b.ctx))
	if me.Project != "" {
		return me.Project == name
	}
	known, _ := client.Decode[struct{ Projects []model.ProjectSummary }](b.api.ListProjects(b.ctx))
	isNamed := func(p model.ProjectSummary) bool { return p.Name == name }
	hasAccount := func(p model.ProjectSummary) bool {
		return p.Name == b.name.Project && slices.Contains(p.Accounts, name)
	}
	return slices.ContainsFunc(known.Projects, isNamed) || !slices.ContainsFunc(known.Projects, hasAccount)
}

func (b *submission) addAccount(d *draft) error {
	if b.Account == "" {
		return nil
	}
	if !slurmspec.AccountForm.Matches(b.Account) {
		return reject(errors.New("Invalid account or account/partition combination specified"), "an account has %s", slurmspec.AccountForm.Words)
	}
	d.job["labels"] = object{slurmspec.AccountLabel: b.Account}
	return nil
}
