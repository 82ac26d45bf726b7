package fetch

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/candor-batch/candor/internal/model"
)

const content = "result"

func outputOf(text string) model.TaskOutput {
	return model.TaskOutput{
		Size: int64(len(text)), CRC32C: fmt.Sprintf("%08x", crc32.Checksum([]byte(text), castagnoli)), MD5: fmt.Sprintf("%x", md5.Sum([]byte(text))),
	}
}

func serving(text string) Source {
	return func(_ context.Context, _ model.TaskOutput, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(text[offset:])), nil
	}
}

// tree has each file's content by its path. A link's begins with "->".
type tree map[string]string

// fixture is a folder that holds the target "t", so that a write beside the target would show.
type fixture struct {
	*testing.T
	dir      string
	progress int64
}

func newFixture(t *testing.T, files tree) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	for name, text := range files {
		name = filepath.Join(f.dir, name)
		f.must(os.MkdirAll(filepath.Dir(name), 0o777))
		if target, isLink := strings.CutPrefix(text, "->"); isLink {
			f.must(os.Symlink(target, name))
		} else {
			f.must(os.WriteFile(name, []byte(text), 0o600))
		}
	}
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) put(ctx context.Context, output model.TaskOutput, name string, options Options) (Result, error) {
	options.Aside = "job"
	options.Progress = func(bytes int64) { f.progress += bytes }
	target, err := Open(filepath.Join(f.dir, "t"), options)
	f.must(err)
	defer target.Close()
	return target.Put(ctx, output, name)
}

func (f *fixture) holds(want tree) {
	f.Helper()
	got := tree{}
	f.must(fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(f.dir, name)); err == nil {
			got[name] = "->" + target
			return nil
		}
		text, err := os.ReadFile(filepath.Join(f.dir, name))
		got[name] = string(text)
		return err
	}))
	if !maps.Equal(got, want) {
		f.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestWhereAnOutputGoes(t *testing.T) {
	placed := Result{Name: "a/b"}
	replaced := Result{Name: "a/b", HasReplaced: true}
	aside := func(why Obstacle) Result { return Result{Name: "candor-aside/job/a/b", Obstacle: why} }
	for name, c := range map[string]struct {
		before    tree
		overwrite bool
		want      Result
		written   string
	}{
		"a free name":                  {tree{}, false, placed, "t/a/b"},
		"the same file":                {tree{"t/a/b": content}, true, Result{Name: "a/b", WasThere: true}, ""},
		"another file of that size":    {tree{"t/a/b": "RESULT"}, false, aside(Differs), "t/candor-aside/job/a/b"},
		"another file, to overwrite":   {tree{"t/a/b": "old"}, true, replaced, "t/a/b"},
		"a link":                       {tree{"t/a/b": "->../../x", "x": "mine"}, false, aside(IsLink), "t/candor-aside/job/a/b"},
		"a link, to overwrite":         {tree{"t/a/b": "->../../x", "x": "mine"}, true, replaced, "t/a/b"},
		"a folder":                     {tree{"t/a/b/c": "mine"}, true, aside(IsNoFile), "t/candor-aside/job/a/b"},
		"a file for its folder":        {tree{"t/a": "mine"}, true, aside(IsUnreached), "t/candor-aside/job/a/b"},
		"a folder that leads outside":  {tree{"t/a": "->../x", "x/b": "mine"}, true, aside(IsUnreached), "t/candor-aside/job/a/b"},
		"a folder that leads in loops": {tree{"t/a": "->a"}, true, aside(IsUnreached), "t/candor-aside/job/a/b"},
		"a folder that leads inside":   {tree{"t/a": "->x", "t/x/c": "mine"}, false, placed, "t/x/b"},
		"set aside before":             {tree{"t/a/b": "old", "t/candor-aside/job/a/b": content}, false, Result{Name: "candor-aside/job/a/b", Obstacle: Differs, WasThere: true}, ""},
		"taken aside as well":          {tree{"t/a/b": "old", "t/candor-aside/job/a/b": "mine"}, false, Result{Name: "candor-aside-2/job/a/b", Obstacle: Differs}, "t/candor-aside-2/job/a/b"},
		"aside leads outside":          {tree{"t/a/b": "old", "t/candor-aside": "->.."}, false, Result{Name: "candor-aside-2/job/a/b", Obstacle: Differs}, "t/candor-aside-2/job/a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.before)
			options := Options{Overwrite: c.overwrite}
			after := maps.Clone(c.before)
			if c.written != "" {
				options.Source = serving(content)
				after[c.written] = content
			}
			if c.want.Obstacle != "" {
				parent, _, _ := strings.Cut(c.want.Name, "/")
				after["t/"+parent+"/.gitignore"] = "*\n"
			}
			got, err := f.put(t.Context(), outputOf(content), "a/b", options)
			if got != c.want || err != nil || f.progress != int64(len(content)) {
				t.Errorf("got %+v, %v and a progress of %d; want %+v", got, err, f.progress, c.want)
			}
			f.holds(after)
		})
	}
}

func TestNothingIsWrittenIntoALocalRepositorysGitFolder(t *testing.T) {
	before := tree{"t/.git/config": "mine", "t/.git/same": content, "t/sub/.git/HEAD": "mine"}
	f := newFixture(t, before)
	target, err := Open(filepath.Join(f.dir, "t"), Options{Source: serving(content), Aside: "job", Overwrite: true, Progress: func(int64) {}})
	f.must(err)
	defer target.Close()
	after := maps.Clone(before)
	after["t/candor-aside/.gitignore"] = "*\n"
	for name, isAside := range map[string]bool{
		".git/config": true, ".git/hooks/pre-commit": true, "sub/.git/hooks/pre-commit": true,
		".git/same": false, ".gitignore": false, "clone/.git/HEAD": false, "clone/.git/config": false,
	} {
		want := name
		if isAside {
			want = "candor-aside/job/" + name
		}
		after["t/"+want] = content
		if got, err := target.Put(t.Context(), outputOf(content), name); got.Name != want || err != nil {
			t.Errorf("%s gave %+v, %v; want it at %s", name, got, err, want)
		}
	}
	f.holds(after)
}

func TestNoNameLeavesTheTarget(t *testing.T) {
	f := newFixture(t, nil)
	for _, name := range []string{"", ".", "..", "../x", "a/../../x", f.dir + "/x", "a//b", "a/", "a\x00b"} {
		if got, err := f.put(t.Context(), outputOf(content), name, Options{Source: serving(content)}); err == nil {
			t.Errorf("%q gave %+v", name, got)
		}
	}
	f.holds(tree{})
}

func TestAFailedDownloadChangesNothing(t *testing.T) {
	broken := errors.New("broken")
	interrupted, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for name, c := range map[string]struct {
		source Source
		want   error
	}{
		"other bytes": {serving("RESULT"), errDamaged},
		"too few":     {serving("res"), errDamaged},
		"refused":     {func(context.Context, model.TaskOutput, int64) (io.ReadCloser, error) { return nil, broken }, broken},
		"never a byte": {func(context.Context, model.TaskOutput, int64) (io.ReadCloser, error) {
			return io.NopCloser(iotest.ErrReader(broken)), nil
		}, broken},
		"interrupted": {func(context.Context, model.TaskOutput, int64) (io.ReadCloser, error) {
			interrupt()
			return io.NopCloser(strings.NewReader("res")), nil
		}, context.Canceled},
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			if name == "interrupted" {
				ctx = interrupted
			}
			f := newFixture(t, tree{"t/a": "old"})
			if _, err := f.put(ctx, outputOf(content), "a", Options{Source: c.source, Overwrite: true}); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			f.holds(tree{"t/a": "old"})
		})
	}
}

func TestADownloadGoesOnWhereItBrokeOff(t *testing.T) {
	f := newFixture(t, nil)
	byteByByte := func(_ context.Context, _ model.TaskOutput, offset int64) (io.ReadCloser, error) {
		return io.NopCloser(io.MultiReader(strings.NewReader(content[offset:offset+1]), iotest.ErrReader(io.ErrUnexpectedEOF))), nil
	}
	_, err := f.put(t.Context(), outputOf(content), "a", Options{Source: byteByByte})
	f.must(err)
	f.holds(tree{"t/a": content})
}

func TestAFileThatAppearsDuringTheDownloadIsKept(t *testing.T) {
	f := newFixture(t, nil)
	source := func(ctx context.Context, output model.TaskOutput, offset int64) (io.ReadCloser, error) {
		f.must(os.WriteFile(filepath.Join(f.dir, "t/a"), []byte("mine"), 0o600))
		return serving(content)(ctx, output, offset)
	}
	_, err := f.put(t.Context(), outputOf(content), "a", Options{Source: source, Overwrite: true})
	f.must(err)
	f.holds(tree{"t/a": "mine", "t/candor-aside/job/a": content, "t/candor-aside/.gitignore": "*\n"})
}

func TestAnExecutableStaysOneAndAPrivateFileStaysPrivate(t *testing.T) {
	f := newFixture(t, tree{"t/same": content, "t/other": "old"})
	output := outputOf(content)
	output.Executable = true
	for _, name := range []string{"same", "other"} {
		_, err := f.put(t.Context(), output, name, Options{Source: serving(content), Overwrite: true})
		f.must(err)
		info, err := os.Stat(filepath.Join(f.dir, "t", name))
		f.must(err)
		if info.Mode() != 0o700 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
	}
}
