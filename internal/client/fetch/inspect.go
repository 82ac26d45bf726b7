package fetch

import (
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/candor-batch/candor/internal/model"
)

// inspect describes what has a name, or returns nil if nothing has. There is no obstacle if that is a copy of the output.
func (t *Target) inspect(ctx context.Context, output model.TaskOutput, name string) (fs.FileInfo, Obstacle, error) {
	info, err := t.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", nil
	case isFailureOfDisk(err):
		return nil, "", err
	case err != nil:
		return nil, IsUnreached, nil
	case info.Mode()&fs.ModeSymlink != 0:
		return info, IsLink, nil
	case !info.Mode().IsRegular():
		return info, IsNoFile, nil
	case info.Size() != output.Size:
		return info, Differs, nil
	}
	isSame, err := t.hasContent(ctx, output, name)
	if err != nil || isSame {
		return info, "", err
	}
	return info, Differs, nil
}

// isFailureOfDisk tells such errors as a full disk from those of a path that leads nowhere.
// A link that leaves an os.Root gives an error without a number.
func isFailureOfDisk(err error) bool {
	number, hasNumber := errors.AsType[syscall.Errno](err)
	return hasNumber && number != syscall.ENOTDIR && number != syscall.ELOOP && number != syscall.EEXIST && number != syscall.ENOENT
}

// hasContent reports whether a local file has an output's hashes. It counts as progress if so.
func (t *Target) hasContent(ctx context.Context, output model.TaskOutput, name string) (bool, error) {
	file, err := t.root.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	sum := t.newDigest(ctx)
	if err := copyPooled(sum, file); err != nil {
		return false, err
	}
	if !sum.matches(output) {
		t.options.Progress(-sum.size)
		return false, nil
	}
	return true, nil
}
