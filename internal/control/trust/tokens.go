package trust

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// FirstAdmin is the caller of the token in a server's data folder.
func FirstAdmin() Caller {
	return Caller{User: "admin", Role: Admin, Trusted: true, Grantor: model.FirstAdmin}
}

// CallerOfToken is whom a stored token stands for.
func CallerOfToken(t model.Token) Caller {
	c := Caller{User: t.User, Role: Role(t.Role), Project: t.Project, UnixUser: t.UnixUser, Grantor: model.Grantor(t.ID), Expires: t.ExpireTime}
	c.Trusted = c.Role == Admin && c.SeesAll()
	return c
}

// CallerOfAttempt is whom the token of an attempt stands for: the job's owner, in the given role within
// the job's project. The token ends with the attempt, and with the rights that submitted the job.
func CallerOfAttempt(job int64, role Role, rights store.AttemptRights, issuers []model.Issuer) (Caller, error) {
	if rights.Ended {
		return Caller{}, model.Unauthenticated.Errorf("the token is that of a run of job %d, which has ended", job)
	}
	stillGranted := rights.Grantor == model.FirstAdmin || rights.TokenHolds || hasRule(issuers, rights.Grantor)
	if !stillGranted {
		return Caller{}, model.Unauthenticated.Errorf("the token is that of job %d, whose owner's own token has been revoked or has expired", job)
	}
	c := Caller{User: rights.Owner, Role: role, Project: rights.Project, UnixUser: rights.UnixUser, Trusted: !rights.Confined, Grantor: rights.Grantor}
	if c.Trusted {
		c.Volumes = model.BucketsOf(rights.Features)
	}
	return c, nil
}

var userPattern = regexp.MustCompile(`^\w[\w.@+:/-]{0,127}$`)

// Grant checks a token that the caller wants to make, and returns it ready to be stored.
// A token that names no project gets the caller's. With a lifetime of zero it never expires.
func (c Caller) Grant(t model.Token, lifetime time.Duration, now time.Time) (model.Token, error) {
	t.Project = cmp.Or(t.Project, c.Project)
	switch {
	case !userPattern.MatchString(t.User):
		return model.Token{}, model.InvalidArgument.Errorf("user %q must be 1 to 128 letters, digits and . @ + : / _ -", t.User)
	case lifetime < 0:
		return model.Token{}, model.InvalidArgument.Errorf("lifetime must not be negative")
	case t.Project != "" && Role(t.Role) == Agent:
		return model.Token{}, model.InvalidArgument.Errorf("a node serves all projects, so an agent's token has none")
	}
	if t.Project != "" {
		if err := jobspec.CheckScope("project", t.Project); err != nil {
			return model.Token{}, err
		}
	}
	if err := c.Check(Manage, t.Project); err != nil {
		return model.Token{}, err
	}
	if err := c.checkUnixUser(t); err != nil {
		return model.Token{}, err
	}
	if lifetime > 0 {
		t.ExpireTime = now.Add(lifetime)
	}
	return t, nil
}

var unixUserPattern = regexp.MustCompile(`^\w[\w.@-]{0,63}$`)

// checkUnixUser refuses root by that name. Only a node knows which other names have its id, and refuses those itself.
func (c Caller) checkUnixUser(t model.Token) error {
	isNumber := strings.Trim(t.UnixUser, "0123456789") == ""
	switch {
	case t.UnixUser == "":
		return nil
	case c.Check(Administer, "") != nil:
		return model.PermissionDenied.Errorf("only an admin of the whole cluster may give a token a Unix user")
	case Role(t.Role) == Agent:
		return model.InvalidArgument.Errorf("an agent's token has no jobs, so it has no Unix user")
	case strings.EqualFold(t.UnixUser, "root"):
		return model.InvalidArgument.Errorf("a token's Unix user is never root")
	case isNumber || !unixUserPattern.MatchString(t.UnixUser):
		return model.InvalidArgument.Errorf("the Unix user %.80q must be a name, not a number, of 1 to 64 letters, digits and . @ _ -", t.UnixUser)
	}
	return nil
}

// exchangeLifetime outlasts a pipeline, whose issuer's token lasts only a few minutes.
const exchangeLifetime = 24 * time.Hour

// Exchange returns a token with the same rights as the caller's, which must come from an issuer.
func (c Caller) Exchange(now time.Time) (model.Token, error) {
	if !c.Federated {
		return model.Token{}, model.FailedPrecondition.Errorf("only the token of an OpenID Connect issuer can be exchanged")
	}
	return model.Token{User: c.User, Role: string(c.Role), Project: c.Project, UnixUser: c.UnixUser, ExpireTime: now.Add(exchangeLifetime)}, nil
}
