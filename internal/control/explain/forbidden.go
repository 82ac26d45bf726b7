package explain

import (
	"cmp"
	"fmt"

	"github.com/candor-batch/candor/internal/model"
)

// mostLacking bounds the permissions that one message names.
const mostLacking = 3

// Forbidden says why a job may not run again, and what would let it.
func (s Subject) Forbidden(f *model.Forbidden) string {
	step := s.permitting(f)
	fix := cmp.Or(step.Action, "run: "+step.Command)
	if step.By == model.ByAdmin {
		fix = "an admin must " + fix
	}
	return s.forbidden(f) + "; " + fix
}

func (s Subject) forbidden(f *model.Forbidden) string {
	if f.PoolChanged {
		return "it was accepted for Kubernetes, and pool " + s.Demand.Pool + " now makes VMs"
	}
	if f.OwnerRevoked {
		return "it has an admin's rights, and the token of the admin who submitted it has been revoked"
	}
	if f.UnixUserRevoked {
		return "it runs as the Unix user " + s.Demand.UnixUser + ", and the token that gave it that user has been revoked"
	}
	var names []string
	for _, p := range f.Lacks[:min(len(f.Lacks), mostLacking)] {
		if p.IsSwitch() {
			names = append(names, "allow."+p.List)
		} else {
			names = append(names, fmt.Sprintf("%q in allow.%s", p.Name, p.List))
		}
	}
	return "project " + s.Name.Project + " no longer has " + list(names, len(f.Lacks))
}

// permitting says who can let a forbidden job run, and how.
func (s Subject) permitting(f *model.Forbidden) model.Step {
	switch {
	case f.PoolChanged:
		return model.Step{By: model.ByOwner, Action: "submit it again, so that it is checked for VMs"}
	case f.OwnerRevoked:
		return model.Step{By: model.ByAdmin, Action: "submit it again, or give its owner a new admin token"}
	case f.UnixUserRevoked:
		return model.Step{By: model.ByAdmin, Action: "give its owner a new token with --unix-user " + s.Demand.UnixUser}
	case len(f.Lacks) == 1:
		return editStep(model.ClusterEdit{Allow: &model.AllowEdit{Project: s.Name.Project, List: f.Lacks[0].List, Value: f.Lacks[0].Name}})
	}
	return model.Step{By: model.ByAdmin, Action: "give those back to project " + s.Name.Project + ", with candor project allow"}
}
