package upload

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"github.com/candor-batch/candor/internal/model"
)

func pack(t *testing.T, dir string, progress io.Writer) (archive []byte, notes []string, err error) {
	t.Helper()
	folder, err := Scan(t.Context(), dir)
	must(t, err)
	var out bytes.Buffer
	notes, err = folder.Pack(t.Context(), &out, progress)
	return out.Bytes(), notes, err
}

// listing has a line for each of an archive's entries.
func listing(t *testing.T, archive []byte) (lines []string) {
	t.Helper()
	decoder, err := zstd.NewReader(bytes.NewReader(archive))
	must(t, err)
	defer decoder.Close()
	reader := tar.NewReader(decoder)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return lines
		}
		must(t, err)
		content, err := io.ReadAll(reader)
		must(t, err)
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%v %s %s%s", header.FileInfo().Mode(), header.Name, header.Linkname, content)))
	}
}

func TestAnArchiveKeepsModesLinksAndEmptyFolders(t *testing.T) {
	dir := tree{"run": "go", "key": "k", "empty/": "", "caf\xe9": "x", "near": "->run", "far": "->/data", "up": "->../x"}.write(t)
	must(t, os.Symlink(dir+"/run", dir+"/empty-not"))
	must(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	for name, mode := range map[string]os.FileMode{"run": 0o755 | os.ModeSetuid, "key": 0o600, "empty": 0o750, "caf\xe9": 0o444} {
		must(t, os.Chmod(dir+"/"+name, mode))
	}
	archive, notes, err := pack(t, dir, io.Discard)
	must(t, err)
	want := []string{
		"-r--r--r-- caf\xe9 x", "drwxr-x--- empty/", "Lrwxrwxrwx empty-not run", "Lrwxrwxrwx far /data",
		"-rw------- key k", "Lrwxrwxrwx near run", "-rwxr-xr-x run go", "Lrwxrwxrwx up ../x",
		"sockets, pipes and devices are left out of the upload: pipe",
		"links that lead out of the folder are uploaded without their targets: far, up",
	}
	if diff := cmp.Diff(want, append(listing(t, archive), notes...)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheSameFilesGiveTheSameBytesWhereverAndWheneverTheyWereWritten(t *testing.T) {
	files := tree{"a": "1", "b/c": "2", ".gitignore": "*.log"}
	first, _, err := pack(t, files.write(t), io.Discard)
	must(t, err)
	dir := files.write(t)
	tree{"run.log": "ignored"}.writeIn(t, dir)
	must(t, os.Chtimes(dir+"/a", time.Unix(1, 0), time.Unix(1, 0)))
	second, _, err := pack(t, dir, io.Discard)
	must(t, err)
	if !bytes.Equal(first, second) {
		t.Error("the archives differ")
	}
}

// onFirstWrite acts while a file is being packed.
type onFirstWrite struct{ act func() }

func (w *onFirstWrite) Write(data []byte) (int, error) {
	if w.act != nil {
		w.act()
		w.act = nil
	}
	return len(data), nil
}

func TestFilesThatChangeWhileTheyArePacked(t *testing.T) {
	content := strings.Repeat("x", 2*copyBufferBytes)
	for name, c := range map[string]struct {
		act     func(dir string) error
		want    string
		entries int
	}{
		"shrinks":   {act: func(dir string) error { return os.Truncate(dir+"/a", 1) }, want: "a changed while it was being packed"},
		"rewritten": {act: func(dir string) error { return os.Chtimes(dir+"/a", time.Time{}, time.Unix(1, 0)) }, want: "a changed while it was being packed"},
		"grows":     {act: func(dir string) error { return os.Truncate(dir+"/a", 1<<20) }, want: "as far as they had come: a", entries: 2},
		"vanishes":  {act: func(dir string) error { return os.Remove(dir + "/b") }, entries: 1},
		"becomes a pipe": {
			act:  func(dir string) error { return errors.Join(os.Remove(dir+"/b"), syscall.Mkfifo(dir+"/b", 0o600)) },
			want: "b changed while it was being packed",
		},
		"becomes a link": {
			act:  func(dir string) error { return errors.Join(os.Remove(dir+"/b"), os.Symlink("a", dir+"/b")) },
			want: "b changed while it was being packed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree{"a": content, "b": ""}.write(t)
			archive, notes, err := pack(t, dir, &onFirstWrite{func() { must(t, c.act(dir)) }})
			if said := fmt.Sprint(notes, err); !strings.Contains(said, c.want) || errors.Is(err, ErrChanged) != (c.entries == 0) {
				t.Fatalf("got %s, want %q", said, c.want)
			}
			if err == nil && len(listing(t, archive)) != c.entries {
				t.Errorf("the archive has %d entries, want %d", len(listing(t, archive)), c.entries)
			}
		})
	}
}

func TestPackingStopsWithinAFile(t *testing.T) {
	folder, err := Scan(t.Context(), tree{"a": strings.Repeat("x", 2*copyBufferBytes)}.write(t))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := folder.Pack(ctx, io.Discard, &onFirstWrite{cancel}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestARefusalNamesTheLargestFiles(t *testing.T) {
	dir := tree{"data/big": "", "model": "", "ignored": "", ".gitignore": "ignored"}.write(t)
	for name, size := range map[string]int64{"data/big": 3 << 29, "model": 1 << 30, "ignored": 5 << 30} {
		must(t, os.Truncate(dir+"/"+name, size))
	}
	_, err := Scan(t.Context(), dir)
	want := "the folder holds 2.5GiB, which is over the limit of 2GiB. Its largest files are:\n" +
		"     1.5GiB  data/big\n       1GiB  model\n         7B  .gitignore\n" + advice
	if diff := cmp.Diff(want, fmt.Sprint(err)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestARefusalNamesTheFoldersWithTheMostFiles(t *testing.T) {
	folder := &Folder{dir: tree{"one": ""}.write(t)}
	for range model.MaxWorkdirEntries {
		folder.entries = append(folder.entries, entry{name: "venv/x"})
	}
	err := folder.addFolder(t.Context(), "", rules{})
	if !strings.Contains(fmt.Sprint(err), "     100000  venv/\n          1  ./\n") {
		t.Errorf("got %v", err)
	}
}
