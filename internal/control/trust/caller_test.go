package trust

import (
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

var allRules = []Rule{Anyone, Read, Monitor, Submit, Join, Manage, Administer}

func callerOf(user string, role Role, project string) Caller {
	return CallerOfToken(model.Token{ID: 7, User: user, Role: string(role), Project: project})
}

func drawCaller(t *rapid.T) Caller {
	return callerOf(oneOf(t, "user", "ada", "bob"), oneOf(t, "role", Viewer, Submitter, Admin, Agent), oneOf(t, "project", "", "lab", "rival"))
}

func TestWhichRulesACallerPasses(t *testing.T) {
	for _, c := range []struct {
		role         Role
		own, project string
		passes       []Rule // besides Anyone
	}{
		{Viewer, "", "lab", []Rule{Read, Monitor}},
		{Submitter, "", "lab", []Rule{Read, Monitor, Submit}},
		{Admin, "", "lab", allRules},
		{Agent, "", "", []Rule{Join}},
		{"unheard-of", "", "", nil},
		{Viewer, "lab", "lab", []Rule{Read}},
		{Submitter, "lab", "lab", []Rule{Read, Submit}},
		{Submitter, "lab", store.AnyScope, []Rule{Read, Submit}},
		{Admin, "lab", "lab", []Rule{Read, Submit, Manage}},
		{Admin, "lab", "", []Rule{Read, Submit, Manage}},
		{Admin, "lab", "rival", nil},
		{Admin, "lab", "lab2", nil},
	} {
		for _, rule := range allRules {
			err := callerOf("ada", c.role, c.own).Check(rule, c.project)
			want := rule == Anyone || slices.Contains(c.passes, rule)
			if want && err != nil || !want && !errors.Is(err, model.PermissionDenied) {
				t.Errorf("%s of %q, to %s in %q: got %v, want allowed = %v", c.role, c.own, rule, c.project, err, want)
			}
		}
	}
}

func TestWhatACallerOfOneProjectSees(t *testing.T) {
	ada := callerOf("ada", Admin, "lab")
	everyone := callerOf("bob", Viewer, "")
	for what, c := range map[string]struct {
		sees func(Caller) bool
		want bool
	}{
		"its own job":           {func(c Caller) bool { return c.SeesJob("projects/lab/locations/l/jobs/j") }, true},
		"a longer name's job":   {func(c Caller) bool { return c.SeesJob("projects/lab2/locations/l/jobs/j") }, false},
		"a shared node":         {func(c Caller) bool { return c.SeesNode(model.Node{}) }, true},
		"another project's VM":  {func(c Caller) bool { return c.SeesNode(model.Node{Job: "projects/rival/locations/l/jobs/j"}) }, false},
		"another's reservation": {func(c Caller) bool { return c.SeesReservation(reservation("rival")) }, false},
		"one shared with it":    {func(c Caller) bool { return c.SeesReservation(reservation("rival", "lab")) }, true},
		"all projects at once":  {func(c Caller) bool { return c.Narrow(store.AnyScope) == store.AnyScope }, false},
	} {
		if got := c.sees(ada); got != c.want {
			t.Errorf("%s: got %v", what, got)
		}
		if !c.sees(everyone) {
			t.Errorf("%s is hidden from a caller of all projects", what)
		}
	}
}

func reservation(project string, sharedWith ...string) (r model.ReservationStatus) {
	r.Project = project
	r.SharedWith = sharedWith
	return r
}
