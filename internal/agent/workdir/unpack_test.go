package workdir

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"
)

var someTime = time.Unix(1_800_000_000, 0)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// member is an entry of an archive. Its text is a file's content or a link's target.
type member struct {
	kind       byte
	name, text string
	mode       int64
}

func file(name, text string) member { return member{tar.TypeReg, name, text, 0o644} }
func link(name, to string) member   { return member{tar.TypeSymlink, name, to, 0o777} }

func tarOf(members ...member) []byte {
	var out bytes.Buffer
	writer := tar.NewWriter(&out)
	for _, m := range members {
		header := &tar.Header{Typeflag: m.kind, Name: m.name, Mode: m.mode, Linkname: m.text}
		var content []byte
		if m.kind == tar.TypeReg {
			content = []byte(m.text)
			header.Linkname = ""
			header.Size = int64(len(content))
		}
		must(0, writer.WriteHeader(header))
		must(writer.Write(content))
	}
	must(0, writer.Close())
	return out.Bytes()
}

func inZstd(data []byte, options ...zstd.EOption) []byte {
	var out bytes.Buffer
	writer := must(zstd.NewWriter(&out, options...))
	must(writer.Write(data))
	must(0, writer.Close())
	return out.Bytes()
}

func inGzip(data []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	must(writer.Write(data))
	must(0, writer.Close())
	return out.Bytes()
}

var smallLimits = limits{bytes: 1000, streamBytes: 1 << 20, entries: 10}

// unpackBeside unpacks into the folder "work", beside a file "outside", and returns the folder that holds both.
func unpackBeside(ctx context.Context, t *testing.T, archive []byte) (string, error) {
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/outside", []byte("untouched"), 0o600))
	must(0, os.Mkdir(dir+"/work", 0o700))
	root := must(os.OpenRoot(dir + "/work"))
	defer root.Close()
	return dir, unpack(ctx, bytes.NewReader(archive), root, someTime, smallLimits)
}

func TestUnpackingGivesModesLinksFoldersAndOneTime(t *testing.T) {
	plain := tarOf(
		member{tar.TypeDir, "./", "", 0o777}, member{tar.TypeDir, "./closed/", "", 0o550}, member{tar.TypeReg, "./closed/run", "go", 0o6775},
		member{tar.TypeDir, "empty/", "", 0o1755}, link("far", "../outside"), member{tar.TypeLink, "twin", "closed/run", 0},
		file("late/a", "x"), member{tar.TypeDir, "late/", "", 0o711},
	)
	want := []string{
		"drwxr-x--- closed", "-rwxrwxr-x closed/run go", "drwxr-xr-x empty", "Lrwxrwxrwx far untouched",
		"drwx--x--x late", "-rw-r--r-- late/a x", "-rwxrwxr-x twin go",
	}
	for format, archive := range map[string][]byte{"tar": plain, "gzip": inGzip(plain), "zstd": inZstd(plain)} {
		dir := must(unpackBeside(t.Context(), t, archive)) + "/work"
		var got []string
		must(0, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			if path == dir || err != nil {
				return err
			}
			if !info.ModTime().Equal(someTime) {
				t.Errorf("%s has the time %v", path, info.ModTime())
			}
			content, _ := os.ReadFile(path) // A folder has none.
			got = append(got, strings.TrimSpace(fmt.Sprintf("%v %s %s", info.Mode(), path[len(dir)+1:], content)))
			return nil
		}))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", format, diff)
		}
		if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
			t.Errorf("%s: the task's folder has the mode %v", format, mode)
		}
	}
}

func TestABadArchiveIsRefusedAndChangesNothingOutside(t *testing.T) {
	good := inGzip(tarOf(file("a", "x")))
	wrongSum := bytes.Clone(good)
	wrongSum[len(wrongSum)-5]++
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"a parent":              {tarOf(file("../outside", "x")), "leads out of the folder"},
		"a hidden parent":       {tarOf(file("a/../../outside", "x")), "leads out of the folder"},
		"an absolute path":      {tarOf(file("/a", "x")), "leads out of the folder"},
		"a file below a link":   {tarOf(link("up", ".."), file("up/outside", "x")), `uses "up" as a folder`},
		"a folder over a link":  {tarOf(link("up", ".."), member{tar.TypeDir, "up/", "", 0o777}), `uses "up" as a folder`},
		"a file over a link":    {tarOf(link("a", "../outside"), file("a", "x")), `holds "a" twice`},
		"a hard link outside":   {tarOf(member{tar.TypeLink, "a", "../outside", 0}), "leads out of the folder"},
		"a hard link by a link": {tarOf(link("up", ".."), member{tar.TypeLink, "a", "up/outside", 0}), "leads to no file of the archive"},
		"a device":              {tarOf(member{tar.TypeChar, "null", "", 0o666}), "is not a file, a folder or a link"},
		"a long path":           {tarOf(file(strings.Repeat("a/", 600)+"a", "")), "longer than the limit"},
		"too many bytes":        {tarOf(file("a", strings.Repeat("x", 600)), file("b", strings.Repeat("x", 600))), "larger than the limit of 1000B"},
		"too many folders":      {tarOf(file(strings.Repeat("a/", 10)+"a", "")), "more than the limit of 10 files"},
		"endless padding":       {inZstd(make([]byte, 2<<20)), "larger than the limit of 1MiB"},
		"a wide window":         {inZstd(make([]byte, 512<<10), zstd.WithWindowSize(64<<20)), "too much memory"},
		"another format":        {[]byte(strings.Repeat("PK\x03\x04", 200)), "is not a tar"},
		"nothing":               {nil, "is not a tar"},
		"a cut archive":         {good[:len(good)/2], "damaged"},
		"a cut file":            {tarOf(file("a", "text"))[:514], "damaged"},
		"a wrong checksum":      {wrongSum, "damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := unpackBeside(t.Context(), t, c.archive)
			if !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if text := must(os.ReadFile(dir + "/outside")); string(text) != "untouched" || len(must(os.ReadDir(dir))) != 2 {
				t.Errorf("something has changed outside the folder")
			}
		})
	}
}

func TestUnpackingEndsWithItsTask(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(io.ErrClosedPipe)
	if _, err := unpackBeside(ctx, t, tarOf(file("a", "x"))); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
