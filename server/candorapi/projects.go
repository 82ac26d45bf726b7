package candorapi

import (
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

func (a *API) listProjects(r *rest.Request) (any, error) {
	submitters, err := a.Store.RecentSubmitters(r.Context(), r.Caller.Narrow(store.AnyScope), slurmspec.AccountLabel)
	if err != nil {
		return nil, err
	}
	tokens := []model.Token{{User: r.Caller.User, Role: string(r.Caller.Role), Project: r.Caller.Project}}
	if mayListTokens := r.Caller.Check(trust.Manage, "") == nil; mayListTokens {
		others, err := a.Store.Tokens(r.Context(), r.Caller.Project)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, others...)
	}
	all := summarizeProjects(a.Engine.Config().Projects, submitters, tokens)
	all = slices.DeleteFunc(all, func(p model.ProjectSummary) bool { return !r.Caller.Sees(p.Name) })
	return object{"projects": listed(all)}, nil
}

// summarizeProjects gathers the projects from all that names one, since a project needs no declaration.
func summarizeProjects(declared []model.Project, submitters []store.Submitter, tokens []model.Token) (all []model.ProjectSummary) {
	accounts := map[string][]string{}
	members := map[string][]model.Member{} // Under "" are the members of every project.
	for _, p := range declared {
		accounts[p.Name] = slices.Clone(p.Accounts)
	}
	for _, s := range submitters {
		accounts[s.Project] = append(accounts[s.Project], s.Value)
		members[s.Project] = append(members[s.Project], model.Member{User: s.User})
	}
	for _, t := range tokens {
		accounts[t.Project] = append(accounts[t.Project], "")
		if role := trust.Role(t.Role); role == trust.Submitter || role == trust.Admin {
			members[t.Project] = append(members[t.Project], model.Member{User: t.User, Admin: role == trust.Admin})
		}
	}
	delete(accounts, "")
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		named := slices.DeleteFunc(accounts[name], func(account string) bool { return account == "" || account == name })
		slices.Sort(named)
		all = append(all, model.ProjectSummary{
			Name:     name,
			Members:  mergeMembers(slices.Concat(members[name], members[""])),
			Accounts: listed(slices.Compact(named)),
		})
	}
	return all
}

// mergeMembers leaves one entry for each user, in the order of their names.
func mergeMembers(entries []model.Member) []model.Member {
	isAdmin := map[string]bool{}
	for _, m := range entries {
		isAdmin[m.User] = isAdmin[m.User] || m.Admin
	}
	merged := []model.Member{}
	for _, user := range slices.Sorted(maps.Keys(isAdmin)) {
		merged = append(merged, model.Member{User: user, Admin: isAdmin[user]})
	}
	return merged
}
