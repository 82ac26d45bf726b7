package storageproxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/gateway"
)

// closedPort is one on which nothing listens.
const closedPort = "127.0.0.1:1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// echo starts a server that answers with its name and all that it was sent. It leaves a request for "endless" open.
func echo(t *testing.T, name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Location", "https://"+name+"/upload?upload_id=1")
		fmt.Fprintf(w, "%s [%s] [%s] %s %v %s", name, r.Header.Get("Authorization"), r.Header.Get(gateway.ReasonHeader), r.RequestURI, r.Header, body)
		if strings.HasSuffix(r.URL.Path, "endless") {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

type fixture struct {
	*Endpoint
	site  *Site
	grant *Grant
}

func start(t *testing.T, servers, google string) fixture {
	e := must(New(Upstream{Server: servers}))
	t.Cleanup(e.Close)
	e.google = must(url.Parse(google))
	e.machine = newMachine(closedPort, "")
	grant := e.Grant(&agentproto.StorageAccess{Token: "attempt", Project: "lab", Buckets: []string{"candor-lab", "reads"}})
	return fixture{e, must(e.Site(Loopback)), grant}
}

func (f fixture) request(path, body, reason, token string) *http.Request {
	request := must(http.NewRequest(http.MethodPost, "http://"+f.site.plain+path, strings.NewReader(body)))
	request.Header.Set(gateway.ReasonHeader, reason)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request
}

// send returns the answer's status and body.
func send(request *http.Request) string {
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	return fmt.Sprint(answer.StatusCode, " ", string(must(io.ReadAll(answer.Body))))
}

func startsWith(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %s\nwant it to start with %s", got, want)
	}
}

func TestARequestGoesToWhicheverHasItsBucket(t *testing.T) {
	f := start(t, echo(t, "candor"), echo(t, "google"))
	key := f.grant.Key
	batch := func(buckets ...string) (body string) {
		for _, bucket := range buckets {
			body += "--x\r\n\r\nDELETE /storage/v1/b/" + bucket + "/o/a HTTP/1.1\r\n" + gateway.ReasonHeader + ": " + key + "\r\n\r\n"
		}
		return body
	}
	const candor = "200 candor [Bearer attempt] [] "
	for _, c := range []struct{ path, body, reason, token, want string }{
		{path: "/storage/v1/b/reads/o/a%2Fb%3F?x=1;y", want: candor + "/storage/v1/b/reads/o/a%2Fb%3F?x=1;y "},
		{path: "/storage/v1/b/reads", token: "own", want: candor},
		{path: "/storage/v1/b/reads", reason: "-", token: key, want: "200 candor [Bearer attempt] [-]"},
		{path: "/upload/storage/v1/b/reads/o", token: standInToken, want: candor},
		{path: "/resumable/upload/storage/v1/b/reads/o", want: candor},
		{path: "/download/storage/v1/b/candor-lab/o/a", want: candor},
		{path: "/reads/a/b", want: candor},
		{path: "/storage/v1/b/candor-rival/o/a", token: standInToken, want: candor},
		{path: "/storage/v1/b?project=lab", token: standInToken, want: candor},
		{path: "/storage/v1/b/reads/o/a/rewriteTo/b/candor-lab/o/a", want: candor},
		{path: batchPath, body: batch("reads", "candor-lab"), token: "own", want: candor},

		{path: "/storage/v1/b/theirs/o/a", token: "own", reason: "ticket " + key, want: "200 google [Bearer own] [ticket] "},
		{path: "/storage/v1/b/reads2/o/reads", token: standInToken, want: "200 google [] [] "},
		{path: "/storage/v1/b/theirs/o/a", token: key, want: "200 google [] [] "},
		{path: "/storage/v1/b/candor-rival/o/a", token: "own", want: "200 google [Bearer own] [] "},
		{path: "/storage/v1/b?project=lab", token: "own", want: "200 google [Bearer own] [] "},
		{path: batchPath, body: batch("theirs"), token: "own", want: "200 google [Bearer own] [] "},
		{path: "/candor/v1/nodes:join", want: "200 google [] [] "},

		{path: "/storage/v1/b/reads/o/a/copyTo/b/theirs/o/a", token: "own", want: "400"},
		{path: batchPath, body: batch("reads", "theirs"), token: "own", want: "400"},
		{path: "/storage/v1/b/reads", reason: "-", want: "401"},
		{path: "/storage/v1/b/reads", reason: "-", token: standInToken, want: "401"},
		{path: "/storage/v1/b/theirs", reason: key + "X", token: "own", want: "401"},
	} {
		got := send(f.request(c.path, c.body, cmp.Or(c.reason, key), c.token))
		startsWith(t, got, c.want)
		if strings.Contains(c.want, "google") && (strings.Contains(got, gateway.KeyPrefix) || strings.Contains(got, "attempt")) {
			t.Errorf("Google was sent a credential of Candor's: %s", got)
		}
	}
}

func TestAccessEndsWithTheGrant(t *testing.T) {
	f := start(t, echo(t, "candor"), echo(t, "google"))
	answer := must(http.DefaultClient.Do(f.request("/reads/endless", "", f.grant.Key, ""))) //nolint:bodyclose // The linter does not see through must.
	defer answer.Body.Close()
	f.grant.Revoke()
	if _, err := io.ReadAll(answer.Body); err == nil {
		t.Error("a download that was cut off seemed complete")
	}
	startsWith(t, send(f.request("/reads/a", "", f.grant.Key, "")), "401")
}

func TestAnAbsenceIsRetriedUnlessTheNameIsLikelyWrong(t *testing.T) {
	f := start(t, "http://"+closedPort+","+echo(t, "candor"), "http://"+closedPort)
	for _, want := range []string{"503", "200 candor", "200 candor"} {
		startsWith(t, send(f.request("/reads/a", "", f.grant.Key, "")), want)
	}
	startsWith(t, send(f.request("/theirs/a", "", f.grant.Key, "own")), "503")
	startsWith(t, send(f.request("/raeds/a", "", f.grant.Key, standInToken)), "403")
}

func TestGsutilsFilesLeadToTheEndpointAndUploadsStayThere(t *testing.T) {
	f := start(t, echo(t, "candor"), echo(t, "google"))
	dir := t.TempDir()
	if err := f.site.WriteFiles(dir, "/100%"); err != nil {
		t.Fatal(err)
	}
	boto := string(must(os.ReadFile(dir + "/" + BotoFile)))
	if !strings.Contains(boto, strings.Replace(f.site.secure, ":", "\ngs_json_port = ", 1)) || !strings.Contains(boto, "= /100%%/") {
		t.Errorf("the settings for %s are:\n%s", f.site.secure, boto)
	}
	authorities := must(os.ReadFile(dir + "/" + AuthoritiesFile))
	if strings.Count(string(authorities), "BEGIN CERTIFICATE") < 2 {
		t.Error("gsutil would trust no host of Google's")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authorities)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	for _, bucket := range []string{"reads", "theirs"} {
		request := f.request("/upload/storage/v1/b/"+bucket+"/o", "", f.grant.Key, "own")
		request.URL.Scheme = "https"
		request.URL.Host = f.site.secure
		request.Host = ""
		answer := must(client.Do(request)) //nolint:bodyclose // The linter does not see through must.
		answer.Body.Close()
		startsWith(t, answer.Header.Get("Location"), "https://"+f.site.secure+"/upload?upload_id=1")
	}
}

func TestTheStandInAccountYieldsToTheMachines(t *testing.T) {
	for _, c := range []struct {
		status      int // of the machine's metadata server
		isGoogles   bool
		wantProject string
		wantToken   string
	}{
		{http.StatusOK, true, "", "machine"},
		{http.StatusServiceUnavailable, true, "", "machine"},
		{http.StatusNotFound, true, "lab", standInToken},
		{http.StatusOK, false, "lab", "machine"},
		{http.StatusNotFound, false, "lab", standInToken},
	} {
		metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Metadata-Flavor", "Google")
			w.WriteHeader(c.status)
			fmt.Fprint(w, "machine")
		}))
		defer metadata.Close()
		f := start(t, "http://"+closedPort, "http://"+closedPort)
		f.machine = newMachine(metadata.Listener.Addr().String(), "")
		f.machine.isGoogles = c.isGoogles
		if got := f.grant.Settings(f.site, "/").Project; got != c.wantProject {
			t.Errorf("%+v: the stand-in's project is %q", c, got)
		}
		request := f.request(gateway.MetadataPath+"lab/computeMetadata/v1/instance/service-accounts/default/token", "", "", "")
		request.Header.Set("Metadata-Flavor", "Google")
		if got := send(request); !strings.Contains(got, c.wantToken) {
			t.Errorf("%+v: the token is %s", c, got)
		}
	}
}
