package remove

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folderWith makes a folder that holds empty files.
func folderWith(t *testing.T, names ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range names {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
	return dir
}

func wantExists(t *testing.T, path string, want bool) {
	t.Helper()
	_, err := os.Lstat(path)
	if exists := !errors.Is(err, fs.ErrNotExist); exists != want {
		t.Errorf("%s exists: %v, want %v", path, exists, want)
	}
}

func TestTreeRemovesFoldersThatAreClosedOrReadOnly(t *testing.T) {
	dir := folderWith(t, "top/read-only/deep/file", "top/closed/file", "top/file")
	check(t, os.Chmod(dir+"/top/read-only/deep", 0o500))
	check(t, os.Chmod(dir+"/top/closed", 0))
	check(t, Tree(dir+"/top"))
	wantExists(t, dir+"/top", false)
}

func TestTreeFollowsNoLink(t *testing.T) {
	data, dir := folderWith(t, "sample"), folderWith(t, "top/file")
	for _, link := range []string{"top/inside", "itself", "slash"} {
		check(t, os.Symlink(data, filepath.Join(dir, link)))
	}
	for _, path := range []string{"top", "itself", "slash/"} {
		check(t, Tree(dir+"/"+path))
		wantExists(t, filepath.Join(dir, path), false)
	}
	wantExists(t, data+"/sample", true)
}

func TestTreeTakesAMissingPathAndRefusesTheCurrentFolder(t *testing.T) {
	dir := folderWith(t, "file")
	t.Chdir(dir)
	for _, path := range []string{"", "missing", "missing/below"} {
		check(t, Tree(path))
	}
	if err := Tree("."); err == nil {
		t.Error("the current folder was accepted")
	}
	wantExists(t, dir+"/file", true)
}
