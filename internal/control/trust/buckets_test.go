package trust

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
)

func TestACallerReachesOnlyTheBucketsOfItsProject(t *testing.T) {
	config := &model.ClusterConfig{Projects: []model.Project{
		{Name: "lab", Allow: model.Allow{Buckets: []string{"reads", "shared/lab/", "shared/all", "candor-web/public"}}},
		{Name: "wide", Allow: model.Allow{Buckets: []string{"*"}}},
	}}
	member := Caller{Role: Submitter, Project: "lab"}
	adminsTask := Caller{Role: Task, Project: "new", Trusted: true, Volumes: []string{"candor-web"}}
	whole := &BucketAccess{Whole: true}
	for name, c := range map[string]struct {
		caller Caller
		bucket string
		want   *BucketAccess // nil for a refusal
	}{
		"its own":                        {member, "candor-lab", whole},
		"its own, of an unlisted one":    {Caller{Role: Task, Project: "new"}, "candor-new", whole},
		"one that is allowed":            {member, "reads", whole},
		"one whose name begins the same": {member, "reads2", nil},
		"folders":                        {member, "shared", &BucketAccess{Folders: []string{"lab", "all"}}},
		"another project's":              {member, "candor-wide", nil},
		"another project's, by name":     {member, "candor-web", &BucketAccess{Folders: []string{"public"}}},
		"any, by the star":               {Caller{Role: Viewer, Project: "wide"}, "reads", whole},
		"no project's, by the star":      {Caller{Role: Admin, Project: "wide"}, "candor-lab", nil},
		"an admin's task":                {adminsTask, "reads", whole},
		"an admin's task, its volume":    {adminsTask, "candor-web", whole},
		"an admin's task, another's":     {adminsTask, "candor-lab", nil},
		"a submitter of all projects":    {Caller{Role: Submitter}, "candor-any", whole},
		"the first admin":                {FirstAdmin(), "any", whole},
	} {
		got, err := c.caller.BucketAccess(config, c.bucket)
		switch {
		case c.want == nil && !errors.Is(err, model.PermissionDenied):
			t.Errorf("%s: got %+v and %v, want a refusal", name, got, err)
		case c.want != nil && !cmp.Equal(&got, c.want):
			t.Errorf("%s: got %+v and %v, want %+v", name, got, err, c.want)
		}
	}
	if _, err := (Caller{Role: Submitter}).BucketAccess(&model.ClusterConfig{}, "reads"); err == nil {
		t.Error("a submitter of all projects reaches a bucket that no project is allowed")
	}
}

func TestAVolumeMayNameTheProjectsOwnBucketAndNoOthers(t *testing.T) {
	project := model.Project{Name: "lab", Allow: model.Allow{Buckets: []string{"*"}}}
	for name, want := range map[string]bool{
		"candor-lab": true, "candor-lab/dir": true, "reads/dir": true, "candor-web": false, "reads/../candor-web": false,
	} {
		if got := Allows(project, model.Permission{List: model.AllowBuckets, Name: name}); got != want {
			t.Errorf("%s: allowed is %v, want %v", name, got, want)
		}
	}
}

func TestAStorageTokenPassesOnlyTheRulesOfObjects(t *testing.T) {
	task := Caller{Role: Task, Project: "lab", Trusted: true}
	for rule := range rolesOf {
		want := rule == ReadObjects || rule == WriteObjects
		if got := task.Check(rule, "") == nil; got != want {
			t.Errorf("it may %s: %v, want %v", rule, got, want)
		}
	}
	if (Caller{Role: Viewer}).Check(WriteObjects, "") == nil {
		t.Error("a viewer may change objects")
	}
}
