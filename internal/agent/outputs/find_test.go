package outputs

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/spec/outputglob"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFolder makes files that hold their own names. NAME->TARGET is a link, NAME| a named pipe, and NAME/ a folder.
func newFolder(t *testing.T, entries ...string) Folder {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "work")
	check(t, os.Mkdir(dir, 0o700))
	check(t, os.WriteFile(dir+"/../secret", []byte("secret"), 0o600))
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, "->")
		path := dir + "/" + strings.TrimSuffix(name, "|")
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		switch {
		case isLink:
			check(t, os.Symlink(strings.Replace(target, "$PWD", dir, 1), path))
		case strings.HasSuffix(name, "|"):
			check(t, syscall.Mkfifo(path, 0o600))
		case !strings.HasSuffix(name, "/"):
			check(t, os.WriteFile(path, []byte(name), 0o600))
		}
	}
	root, err := os.OpenRoot(dir)
	check(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return Folder{Root: root, Paths: []string{dir}}
}

func newSearch(t *testing.T, folder Folder, texts string) *search {
	t.Helper()
	s := &search{Folder: folder, ctx: t.Context(), maxFiles: maxFiles, maxEntries: maxEntries}
	for text := range strings.FieldsSeq(texts) {
		pattern, err := outputglob.Parse(text)
		check(t, err)
		s.patterns = append(s.patterns, pattern)
	}
	return s
}

func namesOf(files []File) string {
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFind(t *testing.T) {
	const tree = "results/a results/sub/.b model.pt other/model.pt empty/ .candor-google/token"
	for _, c := range []struct{ entries, patterns, files, unmatched, skipped string }{
		{entries: tree, patterns: "results", files: "results/a results/sub/.b"},
		{entries: tree, patterns: "./results/ results/** results/a", files: "results/a results/sub/.b"},
		{entries: tree, patterns: "results/*", files: "results/a results/sub/.b"},
		{entries: tree, patterns: "*.pt", files: "model.pt"},
		{entries: tree, patterns: "**/*.pt", files: "model.pt other/model.pt"},
		{entries: tree, patterns: ".", files: "model.pt other/model.pt results/a results/sub/.b"},
		{entries: tree, patterns: "model.pt Results empty/ *.csv", files: "model.pt", unmatched: "Results empty/ *.csv"},
		{entries: "runs/9.pt best->runs/9.pt", patterns: "best", files: "best"},
		{entries: "runs/9/a results->runs/9", patterns: "results/*", files: "results/a"},
		{entries: "runs/9/a results->$PWD/runs/9", patterns: "results", files: "results/a"},
		{entries: "runs/9/m latest->$PWD/runs/9 out/best->$PWD/latest/m out/last->../latest/./m", patterns: "out", files: "out/best out/last"},
		{entries: "runs/9/m runs/log latest->runs/9/ a->latest/../log", patterns: "a", files: "a"},
		{entries: "a/top->$PWD", patterns: "a", skipped: `"a/top" (a link to a folder above it)`},
		{entries: "a->b b->$PWD/../secret", patterns: "a", skipped: `"a" (a link that leads out of the working folder)`},
		{entries: "a->../secret", patterns: "a", skipped: `"a" (a link that leads out of the working folder)`},
		{entries: "a->$PWD/../secret", patterns: "a", skipped: `"a" (a link that leads out of the working folder)`},
		{entries: "a->/", patterns: "a/**", skipped: `"a" (a link that leads out of the working folder)`},
		{entries: "a->..", patterns: "a/secret", unmatched: "a/secret"},
		{entries: "a->gone", patterns: "a", skipped: `"a" (a broken link)`},
		{entries: "a->a", patterns: "a", skipped: `"a" (a broken link)`},
		{entries: "a/b a/up->..", patterns: "a", files: "a/b", skipped: `"a/up" (a link to a folder above it)`},
		{entries: "a/b a/pipe|", patterns: "a", files: "a/b", skipped: `"a/pipe" (not a regular file)`},
		{entries: "a/\xff/b", patterns: "a", files: "a/\xff/b"},
	} {
		found, err := newSearch(t, newFolder(t, strings.Fields(c.entries)...), c.patterns).run()
		check(t, err)
		got := []string{namesOf(found.Files), strings.Join(found.Unmatched, " "), found.Skipped.String(), found.Lost.String()}
		if want := []string{c.files, c.unmatched, c.skipped, ""}; !slices.Equal(got, want) {
			t.Errorf("%s in %s: got %q, want %q", c.patterns, c.entries, got, want)
		}
	}
}

func TestAnUploadsFileIsAnOutputOnlyIfTheTaskHasWrittenIt(t *testing.T) {
	uploaded := time.Unix(1_000_000_000, 0)
	for _, c := range []struct{ script, files, unwritten string }{
		{"true", "", "out"},
		{"chmod -R a+rwX .", "", "out"},
		{"echo > out/new", "out/new", ""},
		{"printf out/a > out/a", "out/a", ""},
		{"cp -p src/b out/a", "out/a", ""}, // It keeps its size, its time and its inode.
		{"cp -p src/b out/", "out/b", ""},
		{"mv out/a out/c", "out/c", ""},
		{"ln -s ../src/b out/best", "out/best", ""},
		{"echo > src/b", "out/link", ""},
	} {
		folder := newFolder(t, "out/a", "src/b", "out/link->../src/b")
		check(t, folder.Root.Chtimes("out/a", uploaded, uploaded))
		check(t, folder.Root.Chtimes("src/b", uploaded, uploaded))
		s := newSearch(t, folder, "out")
		s.Upload = folder.NoteUpload(t.Context(), s.patterns, uploaded)
		task := exec.Command("sh", "-c", c.script)
		task.Dir = folder.Root.Name()
		check(t, task.Run())
		found, err := s.run()
		check(t, err)
		if namesOf(found.Files) != c.files || strings.Join(found.Unwritten, " ") != c.unwritten || len(found.Unmatched) > 0 {
			t.Errorf("after %s: got %+v", c.script, found)
		}
	}
}

func TestASearchHasLimitsAndSkipsWhatCannotMatch(t *testing.T) {
	folder := newFolder(t, "venv/1", "venv/2", "venv/3", "out/1")
	for _, c := range []struct {
		patterns                    string
		maxFiles, maxEntries, files int
		err                         string
	}{
		{"out", 1, 3, 1, ""},
		{"venv", 2, 100, 2, "more than 2 files match"},
		{"**/none", 100, 4, 0, "more than 4 files and folders"},
	} {
		s := newSearch(t, folder, c.patterns)
		s.maxFiles = c.maxFiles
		s.maxEntries = c.maxEntries
		found, err := s.run()
		isExpected := err == nil && c.err == "" || err != nil && c.err != "" && strings.Contains(err.Error(), c.err)
		if !isExpected || len(found.Files) != c.files || len(found.Unmatched) > 0 {
			t.Errorf("%s: got %+v and %v", c.patterns, found, err)
		}
	}
}

func TestAnotherUsersFolderIsNotEntered(t *testing.T) {
	folder := newFolder(t, "out/own", "out/foreign/a")
	folder.MayRead = func(info fs.FileInfo) bool { return info.Name() != "foreign" }
	found, err := newSearch(t, folder, "out").run()
	check(t, err)
	if namesOf(found.Files) != "out/own" || !strings.Contains(found.Lost.String(), `"out/foreign" (it belongs to another user`) {
		t.Errorf("got %+v", found)
	}
}

func TestLeft(t *testing.T) {
	uploaded := time.Unix(1_000_000_000, 0)
	for _, c := range []struct{ uploaded, written, want string }{
		{"", "model.pt", `"model.pt"`},
		{"", "a/b/c a/d", `"a"`},
		{"", "empty/ pipe| link->gone .cache/pip/a __pycache__/a.pyc", ""},
		{"train.py lib/a.py", "lib/__pycache__/a.pyc", ""},
		{"train.py lib/a.py", "lib/deep/plot.png", `"lib"`},
		{"", "a\x1b[2J", `"a\x1b[2J"`},
	} {
		folder := newFolder(t, strings.Fields(c.uploaded+" "+c.written)...)
		for name := range strings.FieldsSeq(c.uploaded) {
			check(t, folder.Root.Chtimes(name, uploaded, uploaded))
		}
		if got := folder.Left(uploaded).String(); got != c.want {
			t.Errorf("%q beside %q: got %s, want %s", c.written, c.uploaded, got, c.want)
		}
	}
	if got := newFolder(t, "1", "2", "3", "4", "5").Left(time.Time{}).String(); !strings.HasSuffix(got, `" and 2 more`) {
		t.Errorf("five files: got %s", got)
	}
}
