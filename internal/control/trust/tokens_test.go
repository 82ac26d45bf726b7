package trust

import (
	"errors"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

var now = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

func TestWhichTokensAreGranted(t *testing.T) {
	root := FirstAdmin()
	lead := callerOf("lead", Admin, "lab")
	for what, c := range map[string]struct {
		caller   Caller
		asked    model.Token
		lifetime time.Duration
		want     model.Token
		refusal  error
	}{
		"for all projects, for good": {caller: root, asked: model.Token{User: "ada"}, want: model.Token{User: "ada"}},
		"for an hour":                {caller: root, asked: model.Token{User: "ada"}, lifetime: time.Hour, want: model.Token{User: "ada", ExpireTime: now.Add(time.Hour)}},
		"in the caller's project":    {caller: lead, asked: model.Token{User: "ada"}, want: model.Token{User: "ada", Project: "lab"}},
		"in another project":         {caller: lead, asked: model.Token{User: "ada", Project: "rival"}, refusal: model.PermissionDenied},
		"in the wildcard project":    {caller: lead, asked: model.Token{User: "ada", Project: store.AnyScope}, refusal: model.InvalidArgument},
		"for a project's agent":      {caller: lead, asked: model.Token{User: "node", Role: string(Agent)}, refusal: model.InvalidArgument},
		"by a submitter":             {caller: callerOf("bob", Submitter, ""), asked: model.Token{User: "ada"}, refusal: model.PermissionDenied},
		"for a name with a newline":  {caller: root, asked: model.Token{User: "ada\n"}, refusal: model.InvalidArgument},
		"for too long a name":        {caller: root, asked: model.Token{User: strings.Repeat("a", 129)}, refusal: model.InvalidArgument},
		"for a negative time":        {caller: root, asked: model.Token{User: "ada"}, lifetime: -1, refusal: model.InvalidArgument},
	} {
		got, err := c.caller.Grant(c.asked, c.lifetime, now)
		if got != c.want || !errors.Is(err, c.refusal) {
			t.Errorf("%s: got %+v, %v; want %+v, %v", what, got, err, c.want, c.refusal)
		}
	}
}

// requireNoMoreRights fails if the derived caller can do anything that the source cannot.
func requireNoMoreRights(t *rapid.T, derived, source Caller) {
	if derived.Trusted && !source.Trusted {
		t.Fatalf("%+v is trusted, and %+v is not", derived, source)
	}
	for _, rule := range allRules {
		for _, project := range []string{"", "lab", "rival"} {
			if derived.Check(rule, project) == nil && source.Check(rule, project) != nil {
				t.Fatalf("%+v may %s in %q, and %+v may not", derived, rule, project, source)
			}
		}
	}
}

func TestNoTokenHasMoreRightsThanItsMaker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		maker := drawCaller(t)
		wanted := drawCaller(t)
		if token, err := maker.Grant(model.Token{User: wanted.User, Role: string(wanted.Role), Project: wanted.Project}, 0, now); err == nil {
			requireNoMoreRights(t, CallerOfToken(token), maker)
		}
		if maker.Check(Submit, "lab") == nil {
			rights := store.AttemptRights{Owner: maker.User, Project: "lab", Confined: !maker.Trusted, Grantor: maker.Grantor, TokenHolds: true}
			task, err := CallerOfAttempt(1, Submitter, rights, nil)
			if err != nil {
				t.Fatal(err)
			}
			requireNoMoreRights(t, task, maker)
		}
	})
}

func TestOnlyAnIssuersTokenIsExchanged(t *testing.T) {
	if _, err := FirstAdmin().Exchange(now); !errors.Is(err, model.FailedPrecondition) {
		t.Errorf("a stored token: got %v", err)
	}
	got, err := Caller{User: "ci:build", Role: Submitter, Project: "lab", Federated: true}.Exchange(now)
	want := model.Token{User: "ci:build", Role: "submitter", Project: "lab", ExpireTime: now.Add(24 * time.Hour)}
	if got != want || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestHowLongAnAttemptsTokenWorks(t *testing.T) {
	rule := func(repository, role string) model.ClaimRule {
		return model.ClaimRule{Claims: map[string]string{"repository": repository, "ref": "main"}, Project: "lab", Role: role}
	}
	issuer := model.Issuer{Name: "ci", URL: "https://ci.example"}
	byRule := store.AttemptRights{Grantor: issuer.Grantor(rule("a", "submitter"))}
	for what, c := range map[string]struct {
		rights store.AttemptRights
		rules  []model.ClaimRule
		works  bool
	}{
		"the first admin's job":      {rights: store.AttemptRights{Grantor: model.FirstAdmin}, works: true},
		"the owner's token holds":    {rights: store.AttemptRights{Grantor: 7, TokenHolds: true}, works: true},
		"the owner's token is gone":  {rights: store.AttemptRights{Grantor: 7}},
		"the attempt has ended":      {rights: store.AttemptRights{Grantor: model.FirstAdmin, Ended: true}},
		"the issuer's rule stands":   {rights: byRule, rules: []model.ClaimRule{rule("b", "submitter"), rule("a", "submitter")}, works: true},
		"the issuer's rule is gone":  {rights: byRule, rules: []model.ClaimRule{rule("b", "submitter")}},
		"the issuer's rule is lower": {rights: byRule, rules: []model.ClaimRule{rule("a", "viewer")}},
	} {
		issuer.Rules = c.rules
		_, err := CallerOfAttempt(1, Submitter, c.rights, []model.Issuer{issuer})
		if c.works && err != nil || !c.works && !errors.Is(err, model.Unauthenticated) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

func TestAnIssuersTokenGetsItsFirstMatchingRule(t *testing.T) {
	issuer := model.Issuer{Name: "ci", Rules: []model.ClaimRule{
		{Claims: map[string]string{"repository": "ours/*", "ref": "refs/heads/v1.0"}, Project: "release", Role: "submitter"},
		{Claims: map[string]string{"groups": "ml"}, Project: "lab", Role: "admin"},
		{Claims: map[string]string{"email": "*"}, Project: "guests", Role: "viewer"},
	}}
	type claims = map[string]any
	for _, c := range []struct {
		claims  claims
		project string // empty for a refusal
	}{
		{claims{"repository": "ours/model", "ref": "refs/heads/v1.0", "groups": "ml"}, "release"},
		{claims{"repository": "ours/model", "ref": "refs/heads/v1.01"}, ""},
		{claims{"repository": "ours/model", "ref": "refs/heads/v1x0"}, ""},
		{claims{"repository": "theirs/ours/model", "ref": "refs/heads/v1.0"}, ""},
		{claims{"repository": "ours/model"}, ""},
		{claims{"groups": []any{"web", "ml"}}, "lab"},
		{claims{"groups": []any{"html"}}, ""},
		{claims{"groups": "ml\nother"}, ""},
		{claims{"email": "a@b.c"}, "guests"},
		{claims{"email": nil}, ""},
	} {
		caller, err := CallerOfIDToken(issuer, IDToken{Subject: "build", Claims: c.claims})
		if caller.Project != c.project || errors.Is(err, model.PermissionDenied) != (c.project == "") {
			t.Errorf("%v: got %+v, %v", c.claims, caller, err)
		}
		if caller.Trusted {
			t.Errorf("%v is trusted", c.claims)
		}
	}
}
