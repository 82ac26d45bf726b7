package storageapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// The paths of the bucket "data", which the project lab may use. The project part may use its folder "open".
const (
	objects = "/storage/v1/b/data/o"
	uploads = "/upload/storage/v1/b/data/o"
	// The sums of "hello".
	helloMD5    = "XUFAKrxLKna5cZ2REBfFkg=="
	helloCRC32C = "mnG7TA=="
)

// fixture is the API beside a few other routes.
type fixture struct {
	*testing.T
	api    *API
	server *httptest.Server
	folder string
	// saved are the values that steps have kept, for $NAME in later ones.
	saved map[string]string

	mutex   sync.Mutex
	callers map[string]trust.Caller // by token
	config  *model.ClusterConfig
	audited []string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	database := must(store.Open(t.Context(), pgtest.URL(t)))
	t.Cleanup(database.Close)
	f := &fixture{T: t, folder: t.TempDir(), saved: map[string]string{}}
	f.callers = map[string]trust.Caller{
		"lab":    {User: "ada", Role: trust.Submitter, Project: "lab"},
		"task":   {User: "ada", Role: trust.Task, Project: "lab"},
		"viewer": {User: "bob", Role: trust.Viewer, Project: "lab"},
		"part":   {User: "cy", Role: trust.Submitter, Project: "part"},
		"other":  {User: "dee", Role: trust.Submitter, Project: "other"},
		"agent":  {User: "node", Role: trust.Agent},
	}
	f.allow("data", "v1", "metrics", "unmapped")
	logger := slog.New(slog.NewTextHandler(t.Output(), nil))
	service := must(buckets.New(buckets.Config{
		Store: database, Folders: map[string]string{"data": f.folder, "v1": t.TempDir(), "metrics": t.TempDir()},
		StorageDir: t.TempDir(), Reserve: 1, Logger: logger,
		Quota: func(context.Context, string) (int64, error) { return 1000, nil },
	}))
	f.api = must(New(Options{
		Buckets: service, Authorize: f.authorize, Audit: f.audit, Config: f.currentConfig, Key: make([]byte, 32),
		Count: func(string, int, int64, int64) {}, Logger: logger,
	}))
	others := chi.NewRouter()
	for _, pattern := range []string{"/", "/metrics", "/v1/projects/{project}", "/v2/entries"} {
		others.Get(pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "another route") })
	}
	f.server = httptest.NewServer(f.api.Beside(others, others))
	f.server.Client().Transport.(*http.Transport).DisableCompression = true
	t.Cleanup(f.server.Close)
	return f
}

// allow sets the buckets of the project lab.
func (f *fixture) allow(entries ...string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.config = &model.ClusterConfig{Projects: []model.Project{
		{Name: "lab", Allow: model.Allow{Buckets: entries}},
		{Name: "part", Allow: model.Allow{Buckets: []string{"data/open"}}},
	}}
}

func (f *fixture) currentConfig() *model.ClusterConfig {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.config
}

func (f *fixture) audit(_ context.Context, caller trust.Caller, action, target, detail string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.audited = append(f.audited, strings.TrimSpace(strings.Join([]string{caller.User, action, target, detail}, " ")))
}

func (f *fixture) revoke(token string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	delete(f.callers, token)
}

func (f *fixture) authorize(_ context.Context, token string, rule trust.Rule, project string) (trust.Caller, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	caller, known := f.callers[token]
	switch {
	case rule == trust.Anyone:
		return trust.Caller{}, nil
	case token == "outage":
		return caller, model.Unavailable.Errorf("the database cannot be reached")
	case !known:
		return caller, model.Unauthenticated.Errorf("the token is not known")
	}
	return caller, caller.Check(rule, project)
}

// step is a request, and what its answer must be.
type step struct {
	// call is the method and the URL, and then a header on each line. The token is "lab" unless as names another.
	call, body, as string
	status         int
	// has and lacks are parts of the answer, which is its headers, an empty line and its body.
	has, lacks []string
	// save is a regular expression, whose named groups are kept.
	save string
}

func all(parts ...string) []string { return parts }

func (f *fixture) run(steps ...step) {
	f.Helper()
	for _, s := range steps {
		status, answer := f.send(s)
		if status != s.status {
			f.Errorf("%.200q: the status is %d, not %d: %.900s", s.call, status, s.status, answer)
			continue
		}
		for _, part := range s.has {
			if !strings.Contains(answer, f.expand(part)) {
				f.Errorf("%.200q: the answer lacks %q: %.2000s", s.call, f.expand(part), answer)
			}
		}
		for _, part := range s.lacks {
			if strings.Contains(answer, part) {
				f.Errorf("%.200q: the answer has %q: %.2000s", s.call, part, answer)
			}
		}
		pattern := regexp.MustCompile(s.save)
		for i, value := range pattern.FindStringSubmatch(answer) {
			f.saved[pattern.SubexpNames()[i]] = value
		}
	}
}

var variable = regexp.MustCompile(`\$[A-Z]{3,}`)

func (f *fixture) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string { return f.saved[name[1:]] })
}

func (f *fixture) request(s step, body io.Reader) *http.Request {
	lines := strings.Split(f.expand(s.call), "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	request := must(http.NewRequestWithContext(f.Context(), method, f.server.URL+target, body))
	switch s.as {
	case "":
		request.Header.Set("Authorization", "Bearer lab")
	case "nobody":
	default:
		request.Header.Set("Authorization", "Bearer "+s.as)
	}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Add(name, value)
	}
	request.Host = request.Header.Get("Host")
	return request
}

func (f *fixture) send(s step) (status int, answer string) {
	return f.roundTrip(f.request(s, strings.NewReader(f.expand(s.body))))
}

func (f *fixture) roundTrip(request *http.Request) (status int, answer string) {
	response := must(f.server.Client().Transport.RoundTrip(request)) //nolint:bodyclose // The linter does not see through must.
	defer response.Body.Close()
	var text bytes.Buffer
	_ = response.Header.Write(&text)
	return response.StatusCode, strings.ReplaceAll(text.String(), "\r", "") + "\n" + string(must(io.ReadAll(response.Body))) + "<end>"
}

// put is the step that uploads an object, and keeps its generation as $GEN.
func put(name, content string) step {
	return step{call: "POST " + uploads + "?uploadType=media&name=" + escape(name), body: content, status: 200, save: `"generation":"(?P<GEN>\d+)"`}
}

// putWith is the step that uploads an object with the given resource.
func putWith(resource, content string) step {
	return step{
		call: "POST " + uploads + "?uploadType=multipart\nContent-Type: multipart/related; boundary=B",
		body: twoParts(resource, content), status: 200, save: `"generation":"(?P<GEN>\d+)"`,
	}
}

func twoParts(resource, content string) string {
	return "--B\r\nContent-Type: application/json\r\n\r\n" + resource + "\r\n--B\r\nContent-Type: text/part\r\n\r\n" + content + "\r\n--B--\r\n"
}

// content is the part of an answer that is all of its body.
func content(text string) string { return "\n\n" + text + "<end>" }

// holds is the step that checks an object's content.
func holds(name, text string) step {
	return step{call: "GET " + objects + "/" + escape(name) + "?alt=media", status: 200, has: all(content(text))}
}

func absent(name string) step {
	return step{call: "GET " + objects + "/" + escape(name), status: 404, has: all(`"reason":"notFound"`)}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, text)
	_ = w.Close()
	return out.String()
}
