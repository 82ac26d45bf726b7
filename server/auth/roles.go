package auth

import (
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Role is what a token allows.
type Role string

// The roles.
const (
	Viewer    Role = "viewer"
	Submitter Role = "submitter"
	Admin     Role = "admin"
	Agent     Role = "agent"
)

// Caller is whom a token stands for.
type Caller struct {
	User    string
	Role    Role
	Project string // the only one that it may touch; empty for all
	// Trusted frees its jobs from their project's rules. A project's own admin is not.
	Trusted   bool
	Federated bool // the token is an OpenID Connect issuer's
	Grantor   model.Grantor
	Expires   time.Time
}

// Rule says who may call a route.
type Rule string

// The rules.
const (
	Anyone     Rule = "anyone" // or whom the route checks by itself
	Read       Rule = "read"
	Monitor    Rule = "read metrics" // which must work while the database is away
	Submit     Rule = "submit"
	Join       Rule = "join nodes"
	Manage     Rule = "manage tokens and secrets"
	Administer Rule = "administer the cluster"
)

var allowed = map[Rule][]Role{
	Read:       {Viewer, Submitter, Admin},
	Monitor:    {Viewer, Submitter, Admin},
	Submit:     {Submitter, Admin},
	Join:       {Agent, Admin},
	Manage:     {Admin},
	Administer: {Admin},
}

// Check takes an empty project for a route that belongs to none.
func (c Caller) Check(rule Rule, project string) error {
	switch {
	case !slices.Contains(allowed[rule], c.Role):
		return model.PermissionDenied.Errorf("a token of the role %s may not %s; that takes the role %s", c.Role, rule, allowed[rule][0])
	case c.Project != "" && (rule == Administer || rule == Join):
		return model.PermissionDenied.Errorf("a token for the project %s alone may not %s", c.Project, rule)
	case project != "" && !c.Sees(c.Narrow(project)):
		return model.PermissionDenied.Errorf("this token is for the project %s, not for %s", c.Project, project)
	}
	return nil
}

// Sees reports whether the caller may know of a project's jobs.
func (c Caller) Sees(project string) bool { return c.SeesAll() || c.Project == project }

// SeesAll reports whether the caller is tied to no project.
func (c Caller) SeesAll() bool { return c.Project == "" }

// Narrow turns store.AnyScope into the caller's project, if it has one.
func (c Caller) Narrow(project string) string {
	if project == store.AnyScope && !c.SeesAll() {
		return c.Project
	}
	return project
}
