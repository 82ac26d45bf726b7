package runner

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
)

const (
	defaultShell = "/bin/sh"
	maxShebang   = 4096
)

// commandLine reads the #! line itself, so that a script needs no execute bit,
// which files in a bucket do not have.
func (a *Attempt) commandLine(i int, s *batchpb.Runnable_Script) ([]string, error) {
	if s.GetPath() == "" {
		path, err := a.workspace.write(fmt.Sprint("script-", i), s.GetText(), 0o700)
		if err != nil {
			return nil, nodeFault{fmt.Errorf("write the script: %w", err)}
		}
		return append(interpreter(s.GetText()), path), nil
	}
	path, head, err := a.readScript(s.GetPath(), maxShebang)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read script.path: %w", err)
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		return []string{path}, nil
	}
	return append(interpreter(string(head)), path), nil
}

// readScript finds the file that a script.path names, and reads its start with the task's rights.
func (a *Attempt) readScript(named string, maxBytes int64) (path string, head []byte, err error) {
	path = named
	err = a.asUser(func() error {
		if !filepath.IsAbs(named) {
			path = filepath.Join(a.workspace.workDir(), named)
			if _, err := os.Stat(path); err != nil {
				path = filepath.Join("/", named) // On Google, a task starts in /.
			}
		}
		head, err = a.readHead(path, maxBytes)
		return err
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		failed.Err = a.explainHidden(path, failed.Err)
	}
	return path, head, err
}

func (a *Attempt) readHead(path string, maxBytes int64) ([]byte, error) {
	file, err := a.open(path, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

// interpreter splits a #! line as Linux does: a program, and at most one argument.
func interpreter(text string) []string {
	line, _, _ := strings.Cut(text, "\n")
	line, found := strings.CutPrefix(line, "#!")
	line = strings.TrimSpace(line)
	if !found || line == "" {
		return []string{defaultShell}
	}
	if end := strings.IndexAny(line, " \t"); end >= 0 {
		return []string{line[:end], strings.TrimSpace(line[end:])}
	}
	return []string{line}
}
