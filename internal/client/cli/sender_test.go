package cli

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/candor-batch/candor/internal/shared/datadir"
)

// These tests need servers that fail on cue. The end-to-end tests use the real one.

// stub is a server that records what it is sent.
type stub struct {
	url string

	mu   sync.Mutex
	seen []request
}

type request struct{ query, token, body string }

// newStub gives each request the next answer, and the last from then on.
func newStub(t *testing.T, answers ...http.HandlerFunc) *stub {
	s := &stub{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		answer := answers[min(len(s.seen), len(answers)-1)]
		s.seen = append(s.seen, request{r.URL.RawQuery, r.Header.Get("Authorization"), string(body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *stub) requests() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func answers(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprint(w, `{"name": "projects/p/locations/l/jobs/train"}`)
}

func notReady(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }

func hangsUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func runIn(t *testing.T, folder string, args ...string) (code int, stdout string) {
	t.Setenv("CANDOR_TOKEN", "")
	t.Setenv("CANDOR_DATA_DIR", folder)
	var out bytes.Buffer
	a := &app{stdin: strings.NewReader("the job"), screen: newScreen(&out, t.Output())}
	return a.main(args), out.String()
}

func TestASubmissionIsRepeatedUnderOneRequestID(t *testing.T) {
	first, second, third := newStub(t, notReady), newStub(t, hangsUp), newStub(t, hangsUp, answers)
	code, out := runIn(t, t.TempDir(), "submit", "-", "--url", first.url+", "+second.url+"/,"+third.url)
	if code != 0 || out != "train\n" {
		t.Fatalf("exit %d with %q", code, out)
	}
	sent := slices.Compact(slices.Concat(first.requests(), second.requests(), third.requests()))
	if len(sent) != 1 || sent[0].body != "the job" || !strings.Contains(sent[0].query, "requestId=") {
		t.Errorf("sent %q, want one request over and over", sent)
	}
}

func TestAChangeThatMayBeDoneGoesToNoOtherServer(t *testing.T) {
	first, second := newStub(t, hangsUp), newStub(t, answers)
	code, _ := runIn(t, t.TempDir(), "retry", "train", "--url", first.url+","+second.url)
	if code != exitUnreachable || len(second.requests()) != 0 {
		t.Errorf("exit %d, and the second server got %q", code, second.requests())
	}
}

func TestAFrozenServerIsPassedOver(t *testing.T) {
	frozen := httptest.NewUnstartedServer(nil) // It listens, but never answers.
	second := newStub(t, answers)
	defer frozen.Close()
	runIn(t, t.TempDir(), "retry", "train", "--url", "http://"+frozen.Listener.Addr().String()+","+second.url)
	if len(second.requests()) == 0 {
		t.Error("the second server got nothing")
	}
}

func TestTheFoldersTokenGoesToItsOwnRunningServerOnly(t *testing.T) {
	own, other := newStub(t, answers), newStub(t, answers)
	folder := datadir.Dir(t.TempDir())
	if err := folder.Write(datadir.AdminToken, "secret"); err != nil {
		t.Fatal(err)
	}
	withdraw, err := folder.Announce(own.url)
	if err != nil {
		t.Fatal(err)
	}
	tokenAt := func(s *stub, url string) string {
		runIn(t, string(folder), "nodes", "--url", url)
		return s.requests()[len(s.requests())-1].token
	}
	got := []string{tokenAt(own, strings.Replace(own.url, "127.0.0.1", "localhost", 1)), tokenAt(other, other.url)}
	if err := withdraw(); err != nil {
		t.Fatal(err)
	}
	got = append(got, tokenAt(own, own.url))
	if !slices.Equal(got, []string{"Bearer secret", "", ""}) {
		t.Errorf("its server, another, and its port after it stopped got %q", got)
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	target := newStub(t, answers)
	from := newStub(t, http.RedirectHandler(target.url, http.StatusTemporaryRedirect).ServeHTTP)
	code, _ := runIn(t, t.TempDir(), "nodes", "--url", from.url, "--token", "secret")
	if code != exitUnreachable || len(target.requests()) != 0 {
		t.Errorf("exit %d, and the target got %q", code, target.requests())
	}
}
