package sibling

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProgramIsFoundOnlyBesideTheRunningOne(t *testing.T) {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	folder := parent + "/my bin"
	err = errors.Join(err,
		os.Mkdir(folder, 0o755),
		os.WriteFile(folder+"/candor", nil, 0o755),
		os.WriteFile(folder+"/plain", nil, 0o755),
		os.Symlink("plain", folder+"/linked"),
		os.Symlink("gone", folder+"/dangling"),
		os.Symlink("candor", folder+"/loop"),
	)
	if err != nil {
		t.Fatal(err)
	}
	for name, fault := range map[string]string{
		"plain":    "",
		"linked":   "",
		"sh":       "is missing",
		"dangling": "is missing",
		"loop":     "is another of Candor's programs",
		"candor":   "is another of Candor's programs",
	} {
		path, err := pathBeside(folder+"/candor", name)
		if fault == "" {
			if err != nil || path != folder+"/"+name {
				t.Errorf("%s: got %q, %v", name, path, err)
			}
			continue
		}
		if err == nil || !strings.Contains(err.Error(), fault) || !strings.HasSuffix(err.Error(), "GOBIN='"+folder+"' go install ./cmd/...") {
			t.Errorf("%s: got %v, want %q and the line that installs it", name, err, fault)
		}
	}
}
