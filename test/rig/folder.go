package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// Folder is where a test and its tasks leave files for each other.
type Folder struct {
	t    testing.TB
	Path string
}

// NewFolder makes a folder that any user may write to. It is outside /tmp, because
// a task may have a private /tmp.
func NewFolder(t testing.TB) Folder {
	path := Must(os.MkdirTemp("/var/tmp", "candor-test-"))
	t.Cleanup(func() { _ = remove.Tree(path) })
	if err := os.Chmod(path, 0o777); err != nil {
		t.Fatal(err)
	}
	return Folder{t, path}
}

// File is the path of a file in the folder.
func (f Folder) File(name string) string { return filepath.Join(f.Path, name) }

// Write replaces a file atomically, and returns its path.
func (f Folder) Write(name, text string) string {
	f.t.Helper()
	path := f.File(name)
	if err := renameio.WriteFile(path, []byte(text), 0o644, renameio.WithTempDir(f.Path)); err != nil {
		f.t.Fatal(err)
	}
	return path
}

// Lines returns the lines of a file that are not empty, or none if the file is missing.
func (f Folder) Lines(name string) []string {
	text, _ := os.ReadFile(f.File(name))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

// AwaitLines waits until a file has at least count lines, and returns them.
func (f Folder) AwaitLines(name string, count int) []string {
	f.t.Helper()
	Eventually(f.t, fmt.Sprintf("%s has %d lines", name, count), func() bool { return len(f.Lines(name)) >= count })
	return f.Lines(name)
}

// Gate returns a shell command that waits until the test calls Open with the same name.
func (f Folder) Gate(name string) string {
	return fmt.Sprintf("until [ -e %s ]; do sleep 0.05; done", f.File(name))
}

// Open lets the tasks at a gate go on.
func (f Folder) Open(name string) { f.Write(name, "") }
