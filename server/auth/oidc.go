package auth

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// issuers remembers the providers whose keys have been discovered, by their URLs.
type issuers struct{ providers sync.Map }

var discoveryClient = &http.Client{Timeout: 10 * time.Second}

// unverifiedReader reads a token only to learn which issuer's keys to verify it with.
var unverifiedReader = oidc.NewVerifier("", nil, &oidc.Config{
	InsecureSkipSignatureCheck: true, SkipIssuerCheck: true, SkipClientIDCheck: true, SkipExpiryCheck: true,
	SupportedSigningAlgs: []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA},
})

// identify tries each issuer that has the token's URL. If none accepts the token, the last one's refusal stands.
func (i *issuers) identify(ctx context.Context, trusted []model.Issuer, token string) (trust.Caller, error) {
	unverified, err := unverifiedReader.Verify(ctx, token)
	if err != nil {
		return trust.Caller{}, errUnknown
	}
	refusal := model.Unauthenticated.Errorf("the token is from %.200q, which is not among the cluster file's issuers", unverified.Issuer)
	for _, issuer := range trusted {
		if issuer.URL != unverified.Issuer {
			continue
		}
		caller, err := i.verify(ctx, issuer, token)
		if err == nil {
			return caller, nil
		}
		refusal = err
	}
	return trust.Caller{}, refusal
}

func (i *issuers) verify(ctx context.Context, issuer model.Issuer, token string) (trust.Caller, error) {
	provider, err := i.provider(ctx, issuer.URL)
	if err != nil {
		return trust.Caller{}, model.Unavailable.Errorf("the keys of issuer %s cannot be read: %v", issuer.Name, err)
	}
	verified, err := provider.Verifier(&oidc.Config{ClientID: issuer.Audience}).Verify(ctx, token)
	if err != nil {
		return trust.Caller{}, errInvalid(issuer, err)
	}
	var claims map[string]any
	if err := verified.Claims(&claims); err != nil {
		return trust.Caller{}, errInvalid(issuer, err)
	}
	return trust.CallerOfIDToken(issuer, trust.IDToken{Subject: verified.Subject, Expiry: verified.Expiry, Claims: claims})
}

func errInvalid(issuer model.Issuer, cause error) error {
	return model.Unauthenticated.Errorf("the token of issuer %s is not valid: %v", issuer.Name, cause)
}

func (i *issuers) provider(ctx context.Context, url string) (*oidc.Provider, error) {
	if known, ok := i.providers.Load(url); ok {
		return known.(*oidc.Provider), nil
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, discoveryClient), url)
	if err != nil {
		return nil, err
	}
	i.providers.Store(url, provider)
	return provider, nil
}
