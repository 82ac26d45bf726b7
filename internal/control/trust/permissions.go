package trust

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// DefaultAccount stands for Compute Engine's default service account.
const DefaultAccount = "default"

// maxRefusals bounds how many fields one refusal names.
const maxRefusals = 30

// RunAs makes a job that of a person's own Unix user. It comes before Confine, and holds for an
// admin's job too. The demand must have its pool already.
func RunAs(job *batchpb.Job, d *model.Demand, project, unixUser string) error {
	d.UnixUser = unixUser
	if d.Pool != "" {
		return nil
	}
	d.Features = append(d.Features, model.UnixUserFeature(unixUser))
	slices.Sort(d.Features)
	// With root in a container she could become anyone, so her project's switches do not count.
	var refusals []syntax.Problem
	for _, u := range usesOf(job, d, project) {
		if u.permission.IsSwitch() && len(refusals) < maxRefusals {
			message := fmt.Sprintf("a job of the Unix user %s may not use %s on a shared node, since that gives more than that user's rights; use a token without a Unix user", unixUser, u.privilege)
			refusals = append(refusals, syntax.Problem{Path: u.field, Message: message})
		}
	}
	if len(refusals) > 0 {
		return &NotPermittedError{Problems: refusals}
	}
	return nil
}

// Confine marks the job of a caller who is not trusted, and holds it to its project's rules.
// The demand must have its pool already.
func Confine(job *batchpb.Job, d *model.Demand, project model.Project) error {
	d.Confined = true
	switch {
	case d.Pool == "" && d.UnixUser != "": // RunAs has chosen its user.
	case d.Pool == "":
		// On a shared node, the job must run as its project's own user.
		d.Features = append(d.Features, model.FeatureUsers)
		// An agent of an earlier release would silently run the containers as that user too.
		if project.Allow.ContainerRoot && slices.Contains(d.Features, model.FeatureContainers) {
			d.Features = append(d.Features, model.FeatureContainerRoot)
		}
		slices.Sort(d.Features)
	case !d.InPods:
		d.NoAccount = !model.Covers(project.Allow.ServiceAccounts, DefaultAccount)
	}
	needs, err := Check(job, d, project)
	d.Needs = needs
	return err
}

// Check refuses a job that names what its project is not allowed. It says of each
// such field what an admin must allow. For a job that it accepts, it returns the Needs.
func Check(job *batchpb.Job, d *model.Demand, project model.Project) ([]model.Permission, error) {
	uses := usesOf(job, d, project.Name)
	var refusals []syntax.Problem
	for _, u := range uses {
		if !Allows(project, u.permission) && len(refusals) < maxRefusals {
			refusals = append(refusals, syntax.Problem{Path: u.field, Message: u.refusal(project.Name)})
		}
	}
	if len(refusals) == 0 {
		return permissionsOf(uses), nil
	}
	return nil, &NotPermittedError{Problems: refusals}
}

// NotPermittedError lists the fields that a job may not use. It wraps a *model.Error of the kind PermissionDenied.
type NotPermittedError struct{ Problems []syntax.Problem }

func (e *NotPermittedError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		lines[i] = problem.String()
	}
	return "NOT_PERMITTED: " + strings.Join(lines, "\n")
}

func (e *NotPermittedError) Unwrap() error {
	return &model.Error{Kind: model.PermissionDenied, Message: e.Error()}
}

func (u use) refusal(project string) string {
	what := syntax.Quote(u.permission.Name)
	remedy := "add it to allow." + u.permission.List
	if u.permission.IsSwitch() {
		what = u.privilege + " on a shared node"
		remedy = "set allow." + u.permission.List
	}
	if u.permission.List == model.AllowContainerRoot {
		remedy += ", or the wider allow.privileged,"
	}
	return fmt.Sprintf("the jobs of project %s may not use %s; an admin must %s under projects in the cluster file", project, what, remedy)
}

// Needs lists, each once, the permissions that a project's job depends on. It is never nil.
func Needs(job *batchpb.Job, d *model.Demand, project string) []model.Permission {
	return permissionsOf(usesOf(job, d, project))
}

func permissionsOf(uses []use) []model.Permission {
	needs := []model.Permission{}
	seen := map[model.Permission]bool{}
	for _, u := range uses {
		if !seen[u.permission] {
			seen[u.permission] = true
			needs = append(needs, u.permission)
		}
	}
	return needs
}

// Allows reports whether a project has a permission.
func Allows(project model.Project, p model.Permission) bool {
	allow := &project.Allow
	switch p.List {
	case model.AllowPrivileged:
		return allow.Privileged
	case model.AllowContainerRoot:
		return allow.ContainerRoot || allow.Privileged
	case model.AllowSecrets:
		return allowsSecret(project, p.Name)
	case model.AllowBuckets:
		return model.Covers(model.PathsIn(model.BucketOf(path.Clean(p.Name)), project.Buckets()), p.Name)
	case model.AllowHostPaths:
		return model.Covers(allow.HostPaths, p.Name)
	case model.AllowNFS:
		return model.Covers(allow.NFS, p.Name)
	case model.AllowDisks:
		return model.Covers(allow.Disks, p.Name)
	case model.AllowServiceAccounts:
		return model.Covers(allow.ServiceAccounts, p.Name)
	case model.AllowInstanceTemplates:
		return model.Covers(allow.InstanceTemplates, p.Name)
	case model.AllowTopics:
		return model.Covers(allow.Topics, p.Name)
	}
	return false
}

// allowsSecret takes the id of one of the project's own secrets, or the full name of
// another project's. The entry "*" covers the project's own alone.
func allowsSecret(project model.Project, name string) bool {
	allowed := project.Allow.Secrets
	if isFullName := strings.Contains(name, "/"); isFullName {
		return slices.Contains(allowed, name)
	}
	return model.Covers(allowed, name) || slices.Contains(allowed, "projects/"+project.Name+"/secrets/"+name)
}

// Recheck holds a job that was accepted earlier to today's cluster file. It returns nil
// if the job may start tasks.
func Recheck(d *model.Demand, project string, config *model.ClusterConfig) *model.Forbidden {
	if !d.Confined {
		return nil
	}
	// What a VM is given, such as a service account, is not checked for a job that runs in pods.
	servesVMs := func(p model.Pool) bool { return p.Name == d.Pool && p.Kubernetes == nil }
	if d.InPods && slices.ContainsFunc(config.Pools, servesVMs) {
		return &model.Forbidden{PoolChanged: true}
	}
	rules := config.Project(project)
	var lacks []model.Permission
	for _, p := range d.Needs {
		if !Allows(rules, p) {
			lacks = append(lacks, p)
		}
	}
	if lacks == nil {
		return nil
	}
	return &model.Forbidden{Lacks: lacks}
}
