package trust

import (
	"errors"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestAWorkdirMustBeOneThatTheJobsTasksMayRead(t *testing.T) {
	config := &model.ClusterConfig{Projects: []model.Project{{Name: "lab", Allow: model.Allow{Buckets: []string{"data/code", "candor-friend"}}}}}
	submitter := Caller{Role: Submitter, Project: "lab"}
	for url, want := range map[string]struct{ submitter, admin bool }{
		"gs://candor-lab/a.tar":    {true, true},
		"gs://candor-friend/a.tar": {true, true},
		"gs://data/code/a.tar":     {true, true},
		"gs://data/code2/a.tar":    {false, true},
		"gs://other/a.tar":         {false, true},
		"gs://candor-rival/a.tar":  {false, false},
	} {
		archive, _ := model.ParseObject(url)
		isAllowed := func(caller Caller) bool {
			_, err := caller.WorkdirAccess(config, "lab", archive)
			return !errors.Is(err, model.PermissionDenied)
		}
		if isAllowed(submitter) != want.submitter || isAllowed(FirstAdmin()) != want.admin {
			t.Errorf("%s: a submitter may: %v, an admin may: %v; want %+v", url, isAllowed(submitter), isAllowed(FirstAdmin()), want)
		}
	}
}
