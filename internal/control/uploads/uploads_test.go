package uploads

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var whole = trust.BucketAccess{Whole: true}

type fixture struct {
	*Service
	t        *testing.T
	dir, url string
}

func start(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), url: pgtest.URL(t)}
	db := must(store.Open(t.Context(), f.url))
	t.Cleanup(db.Close)
	f.Service = &Service{Store: db, Buckets: must(buckets.New(buckets.Config{Store: db, StorageDir: f.dir, Reserve: 1}))}
	return f
}

func uploadNamed(text string) model.Object {
	digest := sha256.Sum256([]byte(text))
	return model.UploadObject("lab", digest[:])
}

func (f *fixture) path(o model.Object) string { return filepath.Join(f.dir, o.Bucket, o.Name) }

func (f *fixture) put(o model.Object, age time.Duration) model.Object {
	must(0, os.MkdirAll(filepath.Dir(f.path(o)), 0o700))
	must(0, os.WriteFile(f.path(o), []byte("archive"), 0o600))
	must(0, os.Chtimes(f.path(o), time.Time{}, time.Now().Add(-age)))
	return o
}

func (f *fixture) has(o model.Object) bool {
	_, err := os.Stat(f.path(o))
	return err == nil
}

func (f *fixture) submit(project, id string, workdir model.Object) {
	name := model.JobName{Project: project, Location: "local", ID: id}
	job := &store.Submission{Name: name, UID: id, Spec: []byte{}, Workdir: workdir.String()}
	must(0, f.Store.Submit(f.t.Context(), []*store.Submission{job}))
}

func TestOnlyOldUploadsThatNoJobNamesAreRemoved(t *testing.T) {
	f := start(t)
	const old = 2 * grace
	kept := map[string]model.Object{
		"recent":                   f.put(uploadNamed("recent"), grace/2),
		"of a waiting job":         f.put(uploadNamed("waiting"), old),
		"of an ended job":          f.put(uploadNamed("ended"), old),
		"of another project's job": f.put(uploadNamed("shared"), old),
		"just submitted":           f.put(uploadNamed("reserved"), old),
		"a user's own file":        f.put(model.Object{Bucket: "candor-lab", Name: "uploads/mine.tar.zst"}, old),
	}
	removed := map[string]model.Object{"unused": f.put(uploadNamed("unused"), old), "of a deleted job": f.put(uploadNamed("deleted"), old)}
	for _, id := range []string{"waiting", "ended", "deleted"} {
		f.submit("lab", id, uploadNamed(id))
	}
	f.submit("friend", "shared", uploadNamed("shared"))
	conn := must(pgx.Connect(t.Context(), f.url))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), `UPDATE jobs SET deleted = true WHERE id = 'deleted';
		UPDATE job_states SET state = 'FAILED', end_time = now() WHERE job = (SELECT number FROM jobs WHERE id = 'ended')`))
	must(f.Reserve(t.Context(), uploadNamed("reserved"), whole))

	must(0, f.sweep(t.Context(), time.Now().Add(-grace)))
	for what, o := range kept {
		if !f.has(o) {
			t.Errorf("the archive that is %s was removed", what)
		}
	}
	for what, o := range removed {
		if f.has(o) {
			t.Errorf("the archive that is %s was kept", what)
		}
	}
}

func TestASubmissionDuringASweepKeepsItsUpload(t *testing.T) {
	f := start(t)
	upload := f.put(uploadNamed("code"), 2*grace)
	bucket := f.Buckets.OfProjects()[0]
	listed := must(bucket.List(t.Context(), buckets.Query{})).Objects
	must(f.Reserve(t.Context(), upload, whole))
	must(0, f.removeUnused(t.Context(), bucket, listed))
	if len(listed) != 1 || !f.has(upload) {
		t.Errorf("after the list %v, the upload is gone", listed)
	}
}

func TestWhatAJobCannotUseAsItsWorkdir(t *testing.T) {
	f := start(t)
	huge := f.put(model.Object{Bucket: "candor-lab", Name: "huge.tar"}, 0)
	must(0, os.Truncate(f.path(huge), model.MaxArchiveBytes+1<<30))
	f.put(uploadNamed("code"), 0)
	for archive, want := range map[model.Object]string{
		uploadNamed("missing"):                  "give --upload DIR",
		{Bucket: "candor-lab", Name: "a.tar"}:   `there is no archive at "gs://candor-lab/a.tar"`,
		{Bucket: "candor-lab", Name: "uploads"}: "there is no archive",
		{Bucket: "googles", Name: "a.tar"}:      "does not exist; an admin maps buckets",
		huge:                                    "has 4GiB, which is over the limit of 3GiB",
	} {
		if got := must(f.Reserve(t.Context(), archive, whole)); !strings.Contains(got, want) {
			t.Errorf("%v: got %q, want %q", archive, got, want)
		}
	}
}
