package workdir

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/model"
)

// fixture is a cache and a server. A token is the name of a project, which may read its own bucket and "shared".
type fixture struct {
	*Cache
	t        *testing.T
	endpoint *storageproxy.Endpoint

	mu          sync.Mutex
	contents    map[string][]byte // by the path of the request
	generations map[string]int
	downloads   []string // the Range of each
	// firstDownload, if it is set, answers the first download.
	firstDownload http.HandlerFunc
}

func start(t *testing.T) *fixture {
	f := &fixture{Cache: NewCache(t.TempDir() + "/archives"), t: t, contents: map[string][]byte{}, generations: map[string]int{}}
	server := httptest.NewServer(f)
	f.endpoint = must(storageproxy.New(storageproxy.Upstream{Server: server.URL}))
	t.Cleanup(server.Close)
	t.Cleanup(f.endpoint.Close)
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.EscapedPath()
	project := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	isDownload := r.URL.Query().Has("alt")
	f.mu.Lock()
	content, generation := f.contents[path], f.generations[path]
	etag := fmt.Sprintf(`"%d"`, generation)
	if isDownload && r.Header.Get("If-None-Match") != etag {
		f.downloads = append(f.downloads, r.Header.Get("Range"))
	}
	isFirst := isDownload && len(f.downloads) == 1
	f.mu.Unlock()
	switch {
	case !strings.Contains(path, "/candor-"+project+"/") && !strings.Contains(path, "/shared/"):
		http.Error(w, `{"error": {"message": "not yours"}}`, http.StatusForbidden)
	case !isDownload:
		fmt.Fprintf(w, `{"generation": "%d"}`, generation)
	case isFirst && f.firstDownload != nil:
		f.firstDownload(w, r)
	default:
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
}

// put stores an archive whose file "a" has a text.
func (f *fixture) put(object model.Object, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	path := storageproxy.ObjectPath(object.Bucket, object.Name)
	f.contents[path] = tarOf(file("a", text))
	f.generations[path]++
}

func (f *fixture) upload(text string) model.Object {
	digest := sha256.Sum256(tarOf(file("a", text)))
	object := model.UploadObject("lab", digest[:])
	f.put(object, text)
	return object
}

// read does what a task does, and returns the text of its file "a", or the error.
func (f *fixture) read(ctx context.Context, project string, object model.Object) string {
	archive, err := f.Open(ctx, f.endpoint.Client(project), project, object)
	if err != nil {
		return err.Error()
	}
	defer archive.Close()
	dir := f.t.TempDir()
	if err := archive.Unpack(ctx, dir, someTime, func(act func() error) error { return act() }); err != nil {
		return err.Error()
	}
	return string(must(os.ReadFile(dir + "/a")))
}

func (f *fixture) expect(project string, object model.Object, want string, downloads int) {
	f.t.Helper()
	got := f.read(f.t.Context(), project, object)
	f.mu.Lock()
	defer f.mu.Unlock()
	if got != want || len(f.downloads) != downloads {
		f.t.Errorf("got %q after %d downloads, want %q after %d", got, len(f.downloads), want, downloads)
	}
}

func (f *fixture) files() int { return len(must(os.ReadDir(f.dir))) }

func TestAnArrayFetchesItsArchiveOnce(t *testing.T) {
	f := start(t)
	object := f.upload("code")
	var tasks sync.WaitGroup
	for range 20 {
		tasks.Go(func() { f.expect("lab", object, "code", 1) })
	}
	tasks.Wait()
	f.expect("lab", object, "code", 1)
}

func TestAProjectNeverGetsWhatAnotherHasFetched(t *testing.T) {
	f := start(t)
	object := f.upload("private")
	f.expect("lab", object, "private", 1)
	f.expect("rival", object, "not yours", 1)
	f.expect("rival", model.Object{Bucket: "candor-rival", Name: object.Name}, replacedError{}.Error(), 2)
}

func TestAnUploadThatWasReplacedIsRefusedUntilItIsSentAgain(t *testing.T) {
	f := start(t)
	object := f.upload("code")
	f.put(object, "other code")
	f.expect("lab", object, replacedError{}.Error(), 1)
	f.expect("lab", object, replacedError{}.Error(), 1)
	if f.files() != 0 {
		t.Error("the wrong archive is kept")
	}
	f.upload("code")
	f.expect("lab", object, "code", 2)
}

func TestAnArchiveOfAnotherNameIsFetchedAgainWhenItChanges(t *testing.T) {
	f := start(t)
	object := model.Object{Bucket: "shared", Name: "code.tar"}
	f.put(object, "first")
	f.firstDownload = func(w http.ResponseWriter, _ *http.Request) {
		f.put(object, "second")
		http.Error(w, `{"error": {"message": "changed"}}`, http.StatusPreconditionFailed)
	}
	f.expect("lab", object, "second", 2)
	f.expect("lab", object, "second", 2)
	f.put(object, "third")
	f.expect("lab", object, "third", 3)
}

func TestADownloadGoesOnWhereItsServerWentAway(t *testing.T) {
	f := start(t)
	whole := tarOf(file("a", "code"))
	f.firstDownload = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(whole)))
		must(w.Write(whole[:514]))
	}
	f.expect("lab", f.upload("code"), "code", 2)
	if f.downloads[1] != "bytes=514-" {
		t.Errorf("the ranges were %q", f.downloads)
	}
}

func TestAnotherTaskTakesOverFromOneThatEndsWhileItFetches(t *testing.T) {
	f := start(t)
	object := f.upload("code")
	began := make(chan struct{})
	f.firstDownload = func(_ http.ResponseWriter, r *http.Request) {
		close(began)
		<-r.Context().Done()
	}
	ctx, cancel := context.WithCancelCause(t.Context())
	var tasks sync.WaitGroup
	tasks.Go(func() {
		if got := f.read(ctx, "lab", object); got != "cancelled" {
			t.Errorf("the first task got %q", got)
		}
	})
	<-began
	tasks.Go(func() { f.expect("lab", object, "code", 2) })
	users := func() int {
		f.Cache.mu.Lock()
		defer f.Cache.mu.Unlock()
		return f.archives[cacheKey{project: "lab", object: object}].users
	}
	for users() < 2 {
		time.Sleep(time.Millisecond)
	}
	cancel(errors.New("cancelled"))
	tasks.Wait()
}

func TestTheCacheDropsTheLongestUnusedAndNothingInUse(t *testing.T) {
	f := start(t)
	f.maxIdleBytes = 2 * int64(len(tarOf(file("a", "1"))))
	held := must(f.Open(t.Context(), f.endpoint.Client("lab"), "lab", f.upload("0")))
	one, two, three := f.upload("1"), f.upload("2"), f.upload("3")
	f.expect("lab", one, "1", 2)
	f.expect("lab", two, "2", 3)
	f.expect("lab", one, "1", 3)
	f.expect("lab", three, "3", 4)
	f.expect("lab", one, "1", 4)
	f.expect("lab", two, "2", 5)
	if f.files() != 3 || !f.DiscardIdle() || f.files() != 1 {
		t.Errorf("the cache has %d files", f.files())
	}
	held.Close()
	must(0, os.Remove(held.path))
	f.expect("lab", held.key.object, "0", 6)
}
