//go:build real

package console

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/candor-batch/candor/test/rig"
)

func TestTheListAndAJobAskForAllTheirFilesAtOnce(t *testing.T) {
	s := rig.Start(t, "--no-local-node")
	s.Submit("first", rig.Job("true"))
	b := signedIn(s, s.Token)
	b.do(chromedp.Reload())
	b.press("first")
	b.see(".legend", "1 pending")
	equal(t, "what is asked for only once a script needs it", evaluate[[]string](b, `() => {
		const named = [...document.querySelectorAll("link, script")].map((e) => e.href ?? e.src);
		return performance.getEntriesByType("resource")
			.filter((e) => e.name.endsWith("/session") ? e.initiatorType !== "link" : e.name.endsWith(".js") && !named.includes(e.name)).map((e) => e.name);
	}`), []string{})
}

func TestWithNoAuthOnlyASessionCanBeSignedOutOf(t *testing.T) {
	s := rig.Start(t, "--no-auth", "--no-local-node")
	b := signedIn(s, s.NewToken("vera", "viewer", ""))
	b.see("header", "vera · viewer")
	b.expectErrors("status of 401") // The list may poll while its session ends.
	b.press("Sign out")
	b.see("header", "admin · admin")
	b.seeOnly("header .actions button", "Theme: auto")
	b.press("Submit one")
	b.press("Submit")
	b.see(".heading", "Queued")
}

func TestOverTLSTheCookieIsSecure(t *testing.T) {
	// This server is started only for its certificate.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair := donor.TLS.Certificates[0]
	f := rig.NewFolder(t)
	both := f.Write("both.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: rig.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})))
	s := rig.Start(t, "--tls-cert", both, "--tls-key", both, "--no-local-node")
	b := newBrowser(t)
	rig.Must(chromedp.Call(b.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))
	b.do(chromedp.Navigate(s.Direct))
	b.fill("Or paste a token", s.Token)
	b.press("Sign in")
	b.press("Submit one")
	b.see("details code", "https://")
	b.press("Submit")
	b.see(".heading", "Queued")
	equal(t, "the cookie is secure", rig.Must(chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})).Cookies[0].Secure, true)
}
