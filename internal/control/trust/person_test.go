package trust

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func TestWhoMayDoWhatToTheJobOfAUnixUser(t *testing.T) {
	job := &store.Job{Name: model.JobName{Project: "lab", ID: "job"}, Owner: "ada@lab", Demand: model.Demand{Confined: true, UnixUser: "ada"}}
	actions := map[string]Action{"stop": Stop, "run": Run, "change": Change, "read": ReadEnvironment}
	const all = "stop run change read"
	for _, c := range []struct {
		who    string
		caller Caller
		may    string
	}{
		{"she", Caller{User: "ada@lab", UnixUser: "ada", Role: Submitter}, all},
		{"she under another name", Caller{User: "ada-ci", UnixUser: "ada", Role: Submitter}, all},
		{"she as a viewer", Caller{User: "ada@lab", UnixUser: "ada", Role: Viewer}, "read"},
		{"she in another project", Caller{User: "ada@lab", UnixUser: "ada", Role: Submitter, Project: "rival"}, ""},
		{"her name alone, which a project's admin can give", Caller{User: "ada@lab", Role: Submitter}, "stop"},
		{"a token named as her Unix user", Caller{User: "ada", Role: Submitter}, ""},
		{"a colleague", Caller{User: "bob", UnixUser: "bob", Role: Submitter}, ""},
		{"the project's admin", callerOf("lead", Admin, "lab"), "stop"},
		{"the cluster's admin", FirstAdmin(), all},
	} {
		for word, action := range actions {
			err := c.caller.May(action, job)
			if want := strings.Contains(c.may, word); (err == nil) != want {
				t.Errorf("%s, %s: got %v, want allowed = %v", c.who, word, err, want)
			}
		}
	}
}

func TestOnlyAnAdminOfTheWholeClusterGivesAUnixUser(t *testing.T) {
	lead := CallerOfToken(model.Token{User: "lead", Role: string(Admin), Project: "lab", UnixUser: "ada"})
	for _, c := range []struct {
		caller   Caller
		role     Role
		unixUser string
		want     error
	}{
		{FirstAdmin(), Submitter, "ada", nil},
		{FirstAdmin(), Viewer, "1815ada.l@example.org", nil},
		{lead, Submitter, "", nil},
		{lead, Submitter, "ada", model.PermissionDenied},
		{FirstAdmin(), Agent, "ada", model.InvalidArgument},
		{FirstAdmin(), Submitter, "root", model.InvalidArgument},
		{FirstAdmin(), Submitter, "ROOT", model.InvalidArgument},
		{FirstAdmin(), Submitter, "0", model.InvalidArgument},
		{FirstAdmin(), Submitter, "ada:0", model.InvalidArgument},
		{FirstAdmin(), Submitter, "-u", model.InvalidArgument},
		{FirstAdmin(), Submitter, "ada\n", model.InvalidArgument},
		{FirstAdmin(), Submitter, strings.Repeat("a", 65), model.InvalidArgument},
	} {
		made, err := c.caller.Grant(model.Token{User: "x", Role: string(c.role), UnixUser: c.unixUser}, 0, time.Time{})
		if !errors.Is(err, c.want) || (err == nil && made.UnixUser != c.unixUser) {
			t.Errorf("%s gives %q to a %s: got %q and %v, want %v", c.caller.User, c.unixUser, c.role, made.UnixUser, err, c.want)
		}
	}
}
