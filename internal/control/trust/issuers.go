package trust

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// IDToken is an OpenID Connect token whose signature, audience and expiry have been verified.
type IDToken struct {
	Subject string
	Expiry  time.Time
	Claims  map[string]any
}

// CallerOfIDToken gives a token the rights of the first of its issuer's rules that it matches.
func CallerOfIDToken(issuer model.Issuer, token IDToken) (Caller, error) {
	for _, rule := range issuer.Rules {
		if matchesRule(rule, token.Claims) {
			return Caller{
				User: issuer.Name + ":" + token.Subject, Role: Role(rule.Role), Project: rule.Project,
				Federated: true, Grantor: issuer.Grantor(rule), Expires: token.Expiry,
			}, nil
		}
	}
	return Caller{}, model.PermissionDenied.Errorf("no rule of issuer %s matches the claims of %q; an admin must add one to the cluster file", issuer.Name, token.Subject)
}

func matchesRule(rule model.ClaimRule, claims map[string]any) bool {
	for name, pattern := range rule.Claims {
		if !matchesClaim(pattern, claims[name]) {
			return false
		}
	}
	return true
}

// matchesClaim accepts a claim that is a list, such as groups, if any of its values matches.
func matchesClaim(pattern string, claim any) bool {
	values, isList := claim.([]any)
	if !isList {
		values = []any{claim}
	}
	whole := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	return slices.ContainsFunc(values, func(value any) bool {
		return value != nil && whole.MatchString(fmt.Sprint(value))
	})
}

// hasRule reports whether the rule that a grantor stands for is still among the issuers', unchanged.
func hasRule(issuers []model.Issuer, grantor model.Grantor) bool {
	for _, issuer := range issuers {
		for _, rule := range issuer.Rules {
			if issuer.Grantor(rule) == grantor {
				return true
			}
		}
	}
	return false
}
