package fetch

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// asideParent holds a folder for each job that has outputs whose places were taken.
	asideParent = "candor-aside"
	// maxAsideParents is how many such folders are tried for one output.
	maxAsideParents = 100
)

// AsideFolder names a job's folder for the outputs whose places are taken. A later job of the same id gets another.
func AsideFolder(jobID, uid string) string {
	return fmt.Sprintf("%s-%06x", jobID, crc32.ChecksumIEEE([]byte(uid))>>8)
}

// putAside finds another place for an output that has met an obstacle.
func (t *Target) putAside(ctx context.Context, output model.TaskOutput, name string, obstacle Obstacle) (Result, error) {
	for n := 1; n <= maxAsideParents; n++ {
		parent := asideParent
		if n > 1 {
			parent = fmt.Sprintf("%s-%d", asideParent, n)
		}
		result, err := t.putAt(ctx, output, path.Join(parent, t.options.Aside, name), false)
		if err != nil {
			return Result{}, err
		}
		if result.Obstacle == "" {
			t.ignoreAllIn(parent)
			result.Obstacle = obstacle
			return result, nil
		}
	}
	return Result{}, fmt.Errorf("the local one %s, and %s has no place for it either", obstacle, asideParent)
}

// ignoreAllIn keeps a folder's files from git and from --upload, which would send the results of all earlier runs.
// The output is safe even if that fails.
func (t *Target) ignoreAllIn(folder string) {
	file, err := t.root.OpenFile(path.Join(folder, ".gitignore"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_, _ = file.WriteString("*\n")
		_ = file.Close()
	}
}
