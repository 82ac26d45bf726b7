// Package sibling finds Candor's other programs, which are installed in the folder of
// the running one. It is internal to Candor.
package sibling

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"
)

// The names of the programs' files.
const (
	Server = "candor-server"
	Agent  = "candor-agent"
)

// Path returns the path of one of the programs. It never searches PATH, which may lead to another version.
func Path(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find %s: %w", name, err)
	}
	return pathBeside(self, name)
}

func pathBeside(self, name string) (string, error) {
	folder := filepath.Dir(self)
	path := filepath.Join(folder, name)
	advice := "copy it there from the release's archive, or run this in Candor's source: GOBIN=" + shellescape.Quote(folder) + " go install ./cmd/..."
	target, err := filepath.EvalSymlinks(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s is missing; %s", path, advice)
	case err != nil:
		return "", fmt.Errorf("find %s: %w", name, err)
	case target == self: // It would start itself without end.
		return "", fmt.Errorf("%s is another of Candor's programs under that name; %s", path, advice)
	}
	return path, nil
}
