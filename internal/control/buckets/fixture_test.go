package buckets

import (
	"bytes"
	"crypto/md5"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// fixture is a server whose bucket "data" is a temporary folder.
type fixture struct {
	*Bucket
	t      testing.TB
	dir    string
	url    string
	config Config
}

func newFixture(t testing.TB, configure ...func(*Config)) *fixture {
	t.Helper()
	f := &fixture{t: t, dir: t.TempDir(), url: pgtest.URL(t)}
	db, err := store.Open(t.Context(), f.url)
	f.must(err)
	t.Cleanup(db.Close)
	f.config = Config{Store: db, Folders: map[string]string{"data": f.dir}, StorageDir: filepath.Join(t.TempDir(), "buckets"), Reserve: 1}
	for _, change := range configure {
		change(&f.config)
	}
	return f.anotherServer()
}

// anotherServer shares only the folders and the database, like the same server after a restart.
func (f *fixture) anotherServer() *fixture {
	f.t.Helper()
	service, err := New(f.config)
	f.must(err)
	other := *f
	other.Bucket, err = service.Bucket("data", wholeBucket)
	f.must(err)
	return &other
}

func (f *fixture) viewOf(bucket string, parts ...string) *fixture {
	f.t.Helper()
	b, err := f.service.Bucket(bucket, parts)
	f.must(err)
	other := *f
	other.Bucket = b
	if m, ok := b.mappingOf(""); ok {
		other.dir = m.dir
	}
	return &other
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) refused(what string, err error, want Reason) {
	f.t.Helper()
	if !errors.Is(err, want) {
		f.t.Errorf("%s: got %v, want a refusal for %q", what, err, want)
	}
}

func (f *fixture) at(name string) string { return filepath.Join(f.dir, name) }

// plant writes a file as a task would.
func (f *fixture) plant(name, content string) {
	f.t.Helper()
	f.must(os.MkdirAll(filepath.Dir(f.at(name)), 0o755))
	f.must(os.WriteFile(f.at(name), []byte(content), 0o644))
}

func (f *fixture) try(target Target, content string) (Object, error) {
	return f.Write(f.t.Context(), target, int64(len(content)), strings.NewReader(content))
}

func (f *fixture) tryPut(name, content string) error {
	_, err := f.try(Target{Name: name}, content)
	return err
}

// put uploads an object with the content type "test/put".
func (f *fixture) put(name, content string) Object {
	f.t.Helper()
	o, err := f.try(Target{Name: name, Attrs: Attrs{ContentType: "test/put"}}, content)
	f.must(err)
	return o
}

func (f *fixture) tryStat(name string) error {
	_, err := f.Stat(f.t.Context(), name, Conditions{})
	return err
}

func (f *fixture) stat(name string) Object {
	f.t.Helper()
	o, err := f.Stat(f.t.Context(), name, Conditions{})
	f.must(err)
	return o
}

func (f *fixture) remove(name string) {
	f.t.Helper()
	f.must(f.Delete(f.t.Context(), name, Conditions{}))
}

func (f *fixture) download(name string) (Object, string, error) {
	o, file, err := f.Open(f.t.Context(), name, Conditions{})
	if err != nil || file == nil {
		return o, "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return o, string(content), err
}

// holds checks an object's content, size and hashes.
func (f *fixture) holds(name, want string) Object {
	f.t.Helper()
	_, content, err := f.download(name)
	f.must(err)
	o := f.stat(name)
	if content != want || o.Size != int64(len(want)) || !hashesFit(o, want) {
		f.t.Errorf("%s has %.40q and is described as %+v, want %.40q", name, content, o, want)
	}
	return o
}

func hashesFit(o Object, content string) bool {
	sum := md5.Sum([]byte(content))
	wantMD5 := sum[:]
	if o.ComponentCount > 0 {
		wantMD5 = nil
	}
	return o.CRC32C != nil && *o.CRC32C == crc32.Checksum([]byte(content), crc32.MakeTable(crc32.Castagnoli)) && bytes.Equal(o.MD5, wantMD5)
}

// hasTree checks all that is in the folder. Folders end in a slash.
func (f *fixture) hasTree(want ...string) {
	f.t.Helper()
	var got []string
	f.must(fs.WalkDir(os.DirFS(f.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			path += "/"
		}
		got = append(got, path)
		return nil
	}))
	if !slices.Equal(got, want) {
		f.t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// withBothStagings runs a test as on a local disk, and as on NFS.
func withBothStagings(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, named := range map[string]bool{"unnamed files": false, "named files": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.service.namesAllFiles = named
			test(t, f)
		})
	}
}

// readerFunc lets a test act in the middle of a transfer.
type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

func pause(act func()) io.Reader {
	return readerFunc(func([]byte) (int, error) {
		act()
		return 0, io.EOF
	})
}
