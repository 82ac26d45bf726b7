package upload

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

const (
	gitName            = ".git"
	gitIgnoreName      = ".gitignore"
	candorIgnoreName   = ".candorignore"
	maxIgnoreFileBytes = 1 << 20
)

// rules are the ignore files that hold in one folder, each list with the outermost first.
type rules struct {
	git, candor []ignoreFile
	// ignoresCase is the repository's core.ignoreCase, which git sets on macOS.
	ignoresCase bool
}

type ignoreFile struct {
	prefix      string // the absolute path of the folder that it is for, with a slash at the end
	patterns    []pattern
	ignoresCase bool
}

// rulesAbove returns the rules that the repository around a folder has for it. A folder that
// those rules exclude is no part of the repository, and gets none, since the user has asked for it.
func rulesAbove(dir string) (above rules, err error) {
	path := []string{dir} // from the repository's top down
	for !isRepository(path[0]) {
		parent := filepath.Dir(path[0])
		if parent == path[0] {
			return rules{}, nil
		}
		path = slices.Insert(path, 0, parent)
	}
	for i, folder := range path[:len(path)-1] {
		above, err = above.enter(folder)
		if err != nil || above.exclude(path[i+1], true) {
			return rules{}, err
		}
	}
	return above, nil
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, gitName))
	return err == nil
}

// enter returns the rules for what a folder holds.
func (r rules) enter(dir string) (_ rules, err error) {
	if isRepository(dir) { // As in git, a submodule is not bound by the repository around it.
		gitDir := commonGitDir(dir)
		r.ignoresCase = setsIgnoreCase(gitDir)
		r.git, err = r.withFile(nil, dir, filepath.Join(gitDir, "info", "exclude"))
		if err != nil {
			return r, err
		}
	}
	r.git, err = r.withFile(r.git, dir, filepath.Join(dir, gitIgnoreName))
	if err != nil {
		return r, err
	}
	r.candor, err = r.withFile(r.candor, dir, filepath.Join(dir, candorIgnoreName))
	return r, err
}

// withFile adds the ignore file at a path, if there is one, to a copy of a list.
func (r rules) withFile(files []ignoreFile, dir, path string) ([]ignoreFile, error) {
	text, err := readText(path)
	if err != nil || text == "" {
		return files, err
	}
	lineEnd := "\n"
	if !strings.Contains(text, lineEnd) {
		lineEnd = "\r"
	}
	file := ignoreFile{prefix: strings.TrimSuffix(dir, "/") + "/", ignoresCase: r.ignoresCase}
	for line := range strings.SplitSeq(text, lineEnd) {
		if p, ok := parsePattern(strings.TrimSuffix(line, "\r"), r.ignoresCase); ok {
			file.patterns = append(file.patterns, p)
		}
	}
	return append(slices.Clip(files), file), nil
}

// exclude reports whether an absolute path is left out. The last pattern that matches decides,
// and all of .candorignore's come after all of git's.
func (r rules) exclude(path string, isFolder bool) bool {
	if filepath.Base(path) == gitName {
		return true
	}
	for _, files := range [][]ignoreFile{r.candor, r.git} {
		for _, file := range slices.Backward(files) {
			relative := widen(strings.TrimPrefix(path, file.prefix), file.ignoresCase)
			for _, p := range slices.Backward(file.patterns) {
				if p.matches(relative, isFolder) {
					return !p.isNegated
				}
			}
		}
	}
	return false
}

// commonGitDir finds the folder with a repository's settings. In a submodule or a worktree, files lead to it.
func commonGitDir(top string) string {
	follow := func(from, file, prefix string) (target string, found bool) {
		text, _ := readText(filepath.Join(from, file)) // A damaged repository still has its .gitignore.
		target = strings.TrimSpace(strings.TrimPrefix(text, prefix))
		if filepath.IsAbs(target) {
			return target, true
		}
		return filepath.Join(from, target), target != ""
	}
	gitDir, isElsewhere := follow(top, gitName, "gitdir:")
	if !isElsewhere {
		return filepath.Join(top, gitName)
	}
	common, _ := follow(gitDir, "commondir", "")
	return common
}

var ignoreCaseSetting = lazyregexp.New(`(?im)^\s*ignorecase\s*=\s*true\s*$`)

func setsIgnoreCase(gitDir string) bool {
	config, _ := readText(filepath.Join(gitDir, "config")) // Without it, git's default holds.
	return ignoreCaseSetting.MatchString(config)
}

// readText returns "" unless the path leads to a regular file. It reads the encoding that a byte order mark names.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrPermission) {
		return "", err
	}
	if err != nil || !info.Mode().IsRegular() {
		return "", nil
	}
	if info.Size() > maxIgnoreFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of %s", quote(path), model.FormatBytes(maxIgnoreFileBytes))
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil || strings.Contains(text, "\x00") {
		return "", fmt.Errorf("%s is not text; save it as UTF-8", quote(path))
	}
	return text, nil
}
