package trust

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Role is what a token allows.
type Role string

// The roles.
const (
	Viewer    Role = "viewer"
	Submitter Role = "submitter"
	Admin     Role = "admin"
	Agent     Role = "agent"
	// Task is the role of an attempt's storage token, which reaches buckets and nothing else. No stored token has it.
	Task Role = "task"
)

// Caller is whom a token stands for.
type Caller struct {
	User string
	Role Role
	// Project is the only project that the caller may touch. It is empty for all of them.
	Project string
	// UnixUser is whom the caller's jobs run as on own nodes. It is empty if the token names nobody.
	UnixUser string
	// Trusted frees the caller's jobs from their project's rules. An admin of the whole
	// cluster is trusted, and an admin of one project is not.
	Trusted bool
	// Volumes are the buckets that a trusted task's job mounts.
	Volumes []string
	// Federated says that the token comes from an OpenID Connect issuer.
	Federated bool
	Grantor   model.Grantor
	// Expires is zero for a token that does not expire.
	Expires time.Time
}

// Rule says who may call a route. Its value completes the sentence "this token may not".
type Rule string

// The rules.
const (
	// Anyone is for public routes, and for those that check a credential of their own.
	Anyone Rule = "anyone"
	Read   Rule = "read"
	// Monitor is for the metrics, which must stay readable while the database is away.
	Monitor    Rule = "read metrics"
	Submit     Rule = "submit"
	Join       Rule = "join nodes"
	Manage     Rule = "manage tokens and secrets"
	Administer Rule = "administer the cluster"
	// ReadObjects and WriteObjects go with BucketAccess, which says where.
	ReadObjects  Rule = "read objects"
	WriteObjects Rule = "change objects"
)

// rolesOf lists the roles that pass each rule. A refusal names the first.
var rolesOf = map[Rule][]Role{
	Read:       {Viewer, Submitter, Admin},
	Monitor:    {Viewer, Submitter, Admin},
	Submit:     {Submitter, Admin},
	Join:       {Agent, Admin},
	Manage:     {Admin},
	Administer: {Admin},

	ReadObjects:  {Viewer, Submitter, Admin, Task},
	WriteObjects: {Submitter, Admin, Task},
}

// Check refuses a caller who does not pass a rule within a project. The project is
// empty for a route that belongs to none.
func (c Caller) Check(rule Rule, project string) error {
	if rule == Anyone {
		return nil
	}
	if roles := rolesOf[rule]; !slices.Contains(roles, c.Role) {
		return model.PermissionDenied.Errorf("a token of the role %s may not %s; that takes the role %s", c.Role, rule, roles[0])
	}
	switch {
	case c.SeesAll():
		return nil
	case rule == Administer || rule == Join:
		return model.PermissionDenied.Errorf("a token for the project %s alone may not %s", c.Project, rule)
	case rule == Monitor:
		return model.PermissionDenied.Errorf("the metrics cover all projects, and this token is for %s alone", c.Project)
	case project != "" && c.Narrow(project) != c.Project:
		return model.PermissionDenied.Errorf("this token is for the project %s, not for %s", c.Project, project)
	}
	return nil
}
