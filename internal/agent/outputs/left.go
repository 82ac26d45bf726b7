package outputs

import (
	"io/fs"
	"path"
	"strings"
	"time"
)

// maxEntriesForLeft bounds the search for left files, which only serves a hint.
const maxEntriesForLeft = 20_000

// Left lists the entries at the top of the folder in which the task has made or changed a file. An upload's
// files have the time given, which is zero if there was none. Hidden files and Python's caches are no results:
// programs leave them unasked, and the folder may be the task's HOME.
func (f Folder) Left(uploaded time.Time) (left List) {
	budget := maxEntriesForLeft
	var holdsNew func(name string) bool
	holdsNew = func(name string) (isNew bool) {
		budget--
		base := path.Base(name)
		if strings.HasPrefix(base, ".") || base == "__pycache__" || len(name) > maxPathBytes {
			return false
		}
		info, err := f.Root.Lstat(name)
		if err != nil {
			return false
		}
		if info.Mode().Type() != fs.ModeDir {
			return info.Mode().IsRegular() && !info.ModTime().Equal(uploaded)
		}
		_ = f.eachName(name, func(within string) bool { // What cannot be read is left out of the hint.
			isNew = holdsNew(name + "/" + within)
			return !isNew && budget > 0
		})
		return isNew
	}
	_ = f.eachName(".", func(name string) bool {
		if holdsNew(name) {
			left.add(name, nil)
		}
		return budget > 0
	})
	return left
}
