package runner

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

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
	path := s.GetPath()
	var head []byte
	err := a.view.Do(func() error {
		return a.user.accessFiles(func() (err error) {
			if !filepath.IsAbs(path) {
				path = filepath.Join(a.workspace.workDir(), s.GetPath())
				if _, err := os.Stat(path); err != nil {
					path = filepath.Join("/", s.GetPath()) // On Google, a task starts in /.
				}
			}
			head, err = readHead(path)
			return err
		})
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("read script.path: %w", err)
	case bytes.HasPrefix(head, []byte("\x7fELF")):
		return []string{path}, nil
	}
	return append(interpreter(string(head)), path), nil
}

func readHead(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return io.ReadAll(io.LimitReader(file, maxShebang))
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
