// Package upload packs a folder into the archive that becomes a job's working folder. It is internal to Candor.
//
// The archive has no times and no owners, so the same files always give the same bytes, and its digest can be its name.
package upload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/candor-batch/candor/internal/model"
)

// Folder lists what is to be packed.
type Folder struct {
	// Bytes is the size of all files together.
	Bytes int64

	dir     string  // absolute, and without links
	entries []entry // by name, with each folder before what it holds
	special []string
}

type entry struct {
	name string // the path within the folder
	mode fs.FileMode
	size int64 // 0 for all but a regular file
}

// Scan lists a folder without what its ignore files exclude. It refuses one that is over a limit.
func Scan(ctx context.Context, dir string) (*Folder, error) {
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	above, err := rulesAbove(dir)
	if err != nil {
		return nil, err
	}
	f := &Folder{dir: dir}
	if err := f.addFolder(ctx, "", above); err != nil {
		return nil, err
	}
	if f.Bytes > model.MaxWorkdirBytes {
		return nil, f.errTooLarge()
	}
	return f, nil
}

// resolve returns an absolute path without links. Unlike filepath.Abs, it reads a ".." after a link as the kernel does.
func resolve(dir string) (string, error) {
	if filepath.IsAbs(dir) {
		return filepath.EvalSymlinks(dir)
	}
	current, err := os.Getwd()
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(current + "/" + dir)
}

func (f *Folder) pathOf(name string) string { return filepath.Join(f.dir, name) }

func (f *Folder) addFolder(ctx context.Context, name string, outer rules) error {
	children, err := os.ReadDir(f.pathOf(name))
	if err != nil {
		return unreadable(name, err)
	}
	rules, err := outer.enter(f.pathOf(name))
	if err != nil {
		return err
	}
	for _, child := range children {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		childName := path.Join(name, child.Name())
		if rules.exclude(f.pathOf(childName), child.IsDir()) {
			continue
		}
		if err := f.add(ctx, childName, child, rules); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) add(ctx context.Context, name string, child fs.DirEntry, rules rules) error {
	info, err := child.Info()
	if err != nil {
		return unreadable(name, err)
	}
	e := entry{name: name, mode: info.Mode()}
	switch e.mode.Type() {
	case 0:
		e.size = info.Size()
	case fs.ModeDir, fs.ModeSymlink:
	default:
		f.special = append(f.special, name)
		return nil
	}
	if len(name) > model.MaxWorkdirPathBytes {
		return fmt.Errorf("the path %s is longer than the limit of %d bytes", quote(name), model.MaxWorkdirPathBytes)
	}
	f.entries = append(f.entries, e)
	f.Bytes += e.size
	if len(f.entries) > model.MaxWorkdirEntries {
		return f.errTooMany()
	}
	if e.mode.IsDir() {
		return f.addFolder(ctx, name, rules)
	}
	return nil
}

// unreadable returns nil for what has been removed since it was listed.
func unreadable(name string, err error) error {
	if name == "" {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot read %s: %w; to leave it out, name it in %s", quote(name), err, candorIgnoreName)
}

// quote keeps a name with a line break or the like on one line of a message.
func quote(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
