package gateway

import (
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAuthorityVouchesForItsNamesAlone(t *testing.T) {
	candidates := []string{"storage.googleapis.com", "localhost", "127.0.0.1", "::1", "example.com", "192.0.2.1"}
	for _, names := range [][]string{candidates[:1], candidates[2:3], candidates[:4]} {
		authority, err := NewAuthority(names...)
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority.PEM())
		server, err := x509.ParseCertificate(authority.TLSConfig().Certificates[0].Certificate[0])
		if err != nil {
			t.Fatal(err)
		}
		accepted := []string{}
		for _, name := range candidates {
			if _, err := server.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); err == nil {
				accepted = append(accepted, name)
			}
		}
		if strings.Join(accepted, " ") != strings.Join(names, " ") {
			t.Errorf("an authority for %q vouches for %q", names, accepted)
		}

		root, err := x509.ParseCertificate(authority.root)
		if err != nil {
			t.Fatal(err)
		}
		limitsAddresses := len(root.PermittedIPRanges) > 0 || len(root.ExcludedIPRanges) == 2
		if !root.PermittedDNSDomainsCritical || len(root.PermittedDNSDomains) == 0 || !limitsAddresses {
			t.Errorf("an authority for %q leaves a kind of name without a constraint", names)
		}
	}
}

func TestMetadata(t *testing.T) {
	id := Identity{Project: "lab", Token: "secret"}
	const accounts = "/computeMetadata/v1/instance/service-accounts/"
	for _, c := range []struct {
		path, flavor string
		status       int
		want         string
	}{
		{"/", "", 200, "computeMetadata/"},
		{"/computeMetadata/v1/project/project-id", "Google", 200, "lab"},
		{accounts, "Google", 200, id.Account() + "/"},
		{accounts + "default/?recursive=true", "Google", 200, `"email":"` + id.Account()},
		{accounts + "default/token?scopes=a", "Google", 200, `"access_token":"secret"`},
		{accounts + id.Account() + "/token", "Google", 200, `"access_token":"secret"`},
		{accounts + "default/token", "", 403, "Metadata-Flavor"},
		{accounts + "other@example.com/token", "Google", 404, "not found"},
		{accounts + "default/identity", "Google", 404, "not found"},
	} {
		request := httptest.NewRequest(http.MethodGet, c.path, nil)
		request.Header.Set("Metadata-Flavor", c.flavor)
		answer := httptest.NewRecorder()
		id.ServeMetadata(answer, request)
		if answer.Code != c.status || !strings.Contains(answer.Body.String(), c.want) || answer.Header().Get("Metadata-Flavor") != "Google" {
			t.Errorf("%s: got %d %q, want %d with %q", c.path, answer.Code, answer.Body, c.status, c.want)
		}
	}
}
