package cli

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// labServer knows the tokens "lab-token", of the project lab, and "other-token", of the project other.
type labServer struct {
	url  string
	mu   sync.Mutex
	last string // the token and the path of the last request
}

func startLabServer(t *testing.T) *labServer {
	s := &labServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		s.last = token + " " + r.URL.Path
		s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		project, isKnown := strings.CutSuffix(token, "-token")
		if !isKnown {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error": {"code": 401, "status": "UNAUTHENTICATED", "message": "unknown token"}}`)
			return
		}
		fmt.Fprintf(w, `{"user": "ada", "role": "submitter", "project": %q}`, project)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *labServer) takeLast() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.last
	s.last = ""
	return last
}

// freshHome returns the path of a login file that does not exist yet.
func freshHome(t *testing.T) string {
	for _, name := range []string{"CANDOR_URL", "CANDOR_TOKEN", "CANDOR_PROJECT", "CANDOR_CA_FILE", "XDG_CONFIG_HOME"} {
		t.Setenv(name, "")
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CANDOR_DATA_DIR", t.TempDir())
	return filepath.Join(home, ".config", "candor", "config.yaml")
}

func runWithInput(input string, args ...string) (code int, stderr string) {
	var messages strings.Builder
	code = (&app{stdin: strings.NewReader(input), screen: newScreen(io.Discard, &messages)}).main(args)
	return code, messages.String()
}

func TestWhichServerTokenAndProjectACommandUsesAfterALogin(t *testing.T) {
	freshHome(t)
	own := startLabServer(t)
	foreign := startLabServer(t)
	if code, said := runWithInput(" lab-token\n", "login", own.url+"/"); code != 0 {
		t.Fatal(said)
	}
	secretsOf := func(project string) string { return " /candor/v1/projects/" + project + "/secrets" }
	for _, c := range []struct {
		flags            []string
		atOwn, atForeign string
	}{
		{nil, "lab-token" + secretsOf("lab"), ""},
		{[]string{"--url", own.url}, "lab-token" + secretsOf("lab"), ""},
		{[]string{"--project", "named"}, "lab-token" + secretsOf("named"), ""},
		{[]string{"--token", "other-token"}, "other-token" + secretsOf("other"), ""},
		{[]string{"--url", own.url + "/proxy"}, " /proxy" + secretsOf("default")[1:], ""},
		{[]string{"--url", foreign.url}, "", secretsOf("default")},
		{[]string{"--url", foreign.url + "," + own.url}, "", secretsOf("default")},
	} {
		own.takeLast()
		runWithInput("", append([]string{"secret", "list"}, c.flags...)...)
		if atOwn, atForeign := own.takeLast(), foreign.takeLast(); atOwn != c.atOwn || atForeign != c.atForeign {
			t.Errorf("%v: the servers got %q and %q, want %q and %q", c.flags, atOwn, atForeign, c.atOwn, c.atForeign)
		}
	}
}

func TestALoginIsSavedOnlyIfItWorksAndOnlyForItsOwner(t *testing.T) {
	path := freshHome(t)
	server := startLabServer(t)
	for _, token := range []string{"", "wrong", "two\nlines-token"} {
		code, said := runWithInput(token, "login", server.url)
		if _, err := os.Stat(path); code != exitUsage || err == nil {
			t.Fatalf("the token %q: exit code %d, and the file's error is %v\n%s", token, code, err, said)
		}
	}

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte("token: [lab-token"), 0o644); err != nil {
		t.Fatal(err)
	}
	if code, said := runWithInput("", "secret", "list"); code != exitUsage || !strings.Contains(said, path) || strings.Contains(said, "lab-token") {
		t.Errorf("with a damaged file: exit code %d\n%s", code, said)
	}
	runWithInput("lab-token", "login", server.url)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is %v, %v", info, err)
	}

	for range 2 {
		code, said := runWithInput("", "logout")
		if _, err := os.Stat(path); code != 0 || err == nil {
			t.Errorf("logout: exit code %d, and the file's error is %v\n%s", code, err, said)
		}
	}
}

func TestALoginIsReadHoweverItWasSaved(t *testing.T) {
	path := freshHome(t)
	server := startLabServer(t)
	if code, said := runWithInput("\ufefflab-token\r\n", "login", server.url); code != 0 {
		t.Fatal(said)
	}
	for rest, wantCode := range map[string]int{
		"Token: lab-token\r\nPROJECT: lab": 0,
		"token: lab-token\nprojet: lab":    exitUsage,
		"token: lab-token\nToken: x-token": exitUsage,
	} {
		if err := os.WriteFile(path, []byte("\ufeffurl: "+server.url+"\n"+rest), 0o600); err != nil {
			t.Fatal(err)
		}
		if code, said := runWithInput("", "secret", "list"); code != wantCode {
			t.Errorf("%q: exit code %d\n%s", rest, code, said)
		}
	}
}
