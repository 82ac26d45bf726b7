package sharedfs

import (
	"context"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/candor-batch/candor/internal/model"
)

// The server keeps unfinished uploads in a bucket's folder. Tasks neither see that name nor can make it.
func isStaging(name string) bool { return name == model.StagingName }

// withoutStaging is an open folder whose listing lacks that name.
type withoutStaging struct{ listing }

func (w withoutStaging) Readdirent(ctx context.Context) (*fuse.DirEntry, syscall.Errno) {
	entry, errno := w.listing.Readdirent(ctx)
	if entry != nil && isStaging(entry.Name) {
		return w.listing.Readdirent(ctx)
	}
	return entry, errno
}
