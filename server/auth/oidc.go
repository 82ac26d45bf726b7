package auth

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/candor-batch/candor/internal/model"
)

// issuers remembers the providers whose keys have been discovered, by their URLs.
type issuers struct{ providers sync.Map }

var (
	discovery = &http.Client{Timeout: 10 * time.Second}
	// reader only learns whose keys to check a token with.
	reader = oidc.NewVerifier("", nil, &oidc.Config{InsecureSkipSignatureCheck: true, SkipIssuerCheck: true, SkipClientIDCheck: true, SkipExpiryCheck: true,
		SupportedSigningAlgs: []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}})
)

func (i *issuers) identify(ctx context.Context, trusted []model.Issuer, token string) (Caller, error) {
	unverified, err := reader.Verify(ctx, token)
	if err != nil {
		return Caller{}, errUnknown
	}
	refusal := model.Unauthenticated.Errorf("the token is from %.200q, which is not among the cluster file's issuers", unverified.Issuer)
	for _, issuer := range trusted {
		if issuer.URL == unverified.Issuer {
			var caller Caller
			if caller, refusal = i.verify(ctx, issuer, token); refusal == nil {
				return caller, nil
			}
		}
	}
	return Caller{}, refusal
}

func (i *issuers) verify(ctx context.Context, issuer model.Issuer, token string) (Caller, error) {
	provider, known := i.providers.Load(issuer.URL)
	if !known {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, discovery), issuer.URL); err != nil {
			return Caller{}, model.Unavailable.Errorf("the keys of issuer %s cannot be read: %v", issuer.Name, err)
		}
		i.providers.Store(issuer.URL, provider)
	}
	var claims map[string]any
	verified, err := provider.(*oidc.Provider).Verifier(&oidc.Config{ClientID: issuer.Audience}).Verify(ctx, token)
	if err == nil {
		err = verified.Claims(&claims)
	}
	if err != nil {
		return Caller{}, model.Unauthenticated.Errorf("the token of issuer %s is not valid: %v", issuer.Name, err)
	}
	at := slices.IndexFunc(issuer.Rules, func(rule model.ClaimRule) bool { return matches(rule, claims) })
	if at < 0 {
		return Caller{}, model.PermissionDenied.Errorf("no rule of issuer %s matches the claims of %q; an admin must add one to the cluster file", issuer.Name, verified.Subject)
	}
	rule := issuer.Rules[at]
	return Caller{User: issuer.Name + ":" + verified.Subject, Role: Role(rule.Role), Project: rule.Project, Expires: verified.Expiry, Federated: true, Grantor: issuer.Grantor(rule)}, nil
}

// matches takes a claim that is a list, such as groups, by any of its values.
func matches(rule model.ClaimRule, claims map[string]any) bool {
	for name, pattern := range rule.Claims {
		values, isList := claims[name].([]any)
		if !isList {
			values = []any{claims[name]}
		}
		whole := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		if !slices.ContainsFunc(values, func(value any) bool { return value != nil && whole.MatchString(fmt.Sprint(value)) }) {
			return false
		}
	}
	return true
}
