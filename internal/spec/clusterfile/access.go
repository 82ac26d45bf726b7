package clusterfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

func (r *reader) project(p *model.Project) decoder {
	var allowed []field
	for _, f := range allowFields(&p.Allow) {
		if f.isOn != nil {
			allowed = append(allowed, field{f.name, scalar(f.isOn, (*syntax.Node).AsBool)})
		} else {
			allowed = append(allowed, field{f.name, list(r, f.entries, name)})
		}
	}
	return r.object(
		field{"name", scalar(&p.Name, asName)},
		field{"taskUser", scalar(&p.TaskUser, asName)},
		field{"maxLogGib", scalar(&p.MaxLogGiB, (*syntax.Node).AsFloat)},
		field{"maxStorageGib", scalar(&p.MaxStorageGiB, (*syntax.Node).AsFloat)},
		field{"accounts", list(r, &p.Accounts, name)},
		field{"registries", list(r, &p.Registries, r.registry)},
		field{"allow", r.object(allowed...)},
	)
}

// allowField is one field of a project's allow: a list of entries in some form, or a switch.
type allowField struct {
	name    string
	entries *[]string
	form    syntax.Form
	isOn    *bool
}

func allowFields(a *model.Allow) []allowField {
	return []allowField{
		{name: model.AllowBuckets, entries: &a.Buckets, form: bucketForm},
		{name: model.AllowSecrets, entries: &a.Secrets, form: secretForm},
		{name: model.AllowHostPaths, entries: &a.HostPaths, form: pathForm},
		{name: model.AllowNFS, entries: &a.NFS, form: exportForm},
		{name: model.AllowDisks, entries: &a.Disks, form: wordForm},
		{name: model.AllowServiceAccounts, entries: &a.ServiceAccounts, form: wordForm},
		{name: model.AllowInstanceTemplates, entries: &a.InstanceTemplates, form: wordForm},
		{name: model.AllowTopics, entries: &a.Topics, form: wordForm},
		{name: model.AllowPrivileged, isOn: &a.Privileged},
		{name: model.AllowContainerRoot, isOn: &a.ContainerRoot},
	}
}

func (r *reader) issuer(i *model.Issuer) decoder {
	return r.object(
		field{"name", scalar(&i.Name, asName)},
		field{"url", scalar(&i.URL, asName)},
		field{"audience", scalar(&i.Audience, asName)},
		field{"rules", list(r, &i.Rules, func(rule *model.ClaimRule) decoder {
			rule.Role = "submitter"
			return r.object(
				field{"claims", entries(r, &rule.Claims, verbatim, (*syntax.Node).AsText)},
				field{"project", scalar(&rule.Project, asName)},
				field{"role", scalar(&rule.Role, func(n *syntax.Node) (string, error) { return strings.ToLower(n.Word()), nil })},
			)
		})},
	)
}

var (
	userForm = syntax.Form{Words: "a user's name or UID[:GID], other than root's", Matches: func(user string) bool {
		return syntax.Pattern(`[A-Za-z_][\w.-]*|[1-9]\d*(:[1-9]\d*)?`, "").Matches(user) && user != "root"
	}}
	bucketForm = syntax.Pattern(`\*|[a-z0-9][\w.-]*(/[^\s*]*)?`, "BUCKET or BUCKET/DIR, without gs://")
	secretForm = syntax.Pattern(`\*|(projects/[\w-]+/secrets/)?[\w-]+`, "a secret's id, or projects/P/secrets/ID")
	pathForm   = syntax.Pattern(`\*|/[^*]*`, "an absolute path, which covers all below it")
	exportForm = syntax.Pattern(`\*|[^\s*]+:/[^*]*`, "SERVER:/PATH")
	wordForm   = syntax.Pattern(`\*|[\w./:@-]+`, `a name, or "*" for all`)
	roleForm   = syntax.Pattern(`viewer|submitter`, "viewer or submitter")
)

// The range of a project's budgets for logs and for objects.
const (
	minBudgetGiB = 0.001
	maxBudgetGiB = 1_000_000
)

func (c *checker) budget(at string, gib float64) {
	if inRange := gib >= minBudgetGiB && gib <= maxBudgetGiB; !inRange && gib != 0 {
		c.Failf(at, "must be from %g to %d, not %g; for the default, leave it out", minBudgetGiB, maxBudgetGiB, gib)
	}
}

func (c *checker) project(at string, p model.Project) {
	c.name(at, "project", p.Name, jobspec.ScopeForm)
	c.Optional(at+".taskUser", p.TaskUser, userForm)
	c.budget(at+".maxLogGib", p.MaxLogGiB)
	c.budget(at+".maxStorageGib", p.MaxStorageGiB)
	each(at+".accounts", p.Accounts, func(at, name string) { c.Required(at, name, slurmspec.AccountForm) })
	c.registries(at+".registries", p)
	for _, f := range allowFields(&p.Allow) {
		if f.entries != nil {
			each(at+".allow."+f.name, *f.entries, func(at, name string) { c.Required(at, name, f.form) })
		}
	}
}

func (c *checker) issuer(at string, i model.Issuer) {
	c.name(at, "issuer", i.Name, jobspec.IDForm)
	c.Required(at+".url", i.URL, plainForm)
	c.endpoint(at+".url", i.URL)
	c.Required(at+".audience", i.Audience, plainForm)
	if len(i.Rules) == 0 {
		c.Failf(at+".rules", "is required: which claims give which project and role")
	}
	each(at+".rules", i.Rules, func(at string, rule model.ClaimRule) {
		c.Required(at+".project", rule.Project, jobspec.ScopeForm)
		c.Required(at+".role", rule.Role, roleForm)
		narrows := func(pattern string) bool { return strings.Trim(pattern, "*") != "" }
		if !slices.ContainsFunc(slices.Collect(maps.Values(rule.Claims)), narrows) {
			c.Failf(at+".claims", "must narrow a claim, such as repository; otherwise everyone who can get a token from this issuer is let in")
		}
	})
}
