package sharedfs

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"golang.org/x/sys/unix"
)

var _ fs.NodeReadlinker = (*node)(nil)

// Readlink shows an absolute link into the mount's own folder as a relative one, because tasks may not see the node's path.
func (n *node) Readlink(ctx context.Context) (target []byte, errno syscall.Errno) {
	errno = n.withReal(ctx, func(fd int, _ *unix.Statx_t) error {
		buffer := make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, "", buffer)
		if err != nil {
			return err
		}
		target = []byte(n.targetToShow(fd, string(buffer[:size])))
		return nil
	})
	return target, errno
}

func (f *filesystem) targetToShow(link int, target string) string {
	if !filepath.IsAbs(target) {
		return target
	}
	// The kernel knows where both are now, also after a move.
	rootPath, err := os.Readlink(pathOf(f.root))
	if err != nil {
		return target
	}
	linkPath, err := os.Readlink(pathOf(link))
	if err != nil {
		return target
	}
	return relativeTarget(rootPath, f.alias, linkPath, target)
}

// relativeTarget rewrites the absolute target of a link within root, if it names a file in root by that path
// or by the alias. Any other stays as it is: made relative, it would lead to whatever lies beside the task's volume.
func relativeTarget(root, alias, link, target string) string {
	from, isInside := below(root, filepath.Dir(link))
	goesUp := slices.Contains(strings.Split(target, "/"), "..") // Where that leads depends on the links before it.
	if !isInside || goesUp {
		return target
	}
	to, isInside := below(root, target)
	if !isInside {
		to, isInside = below(alias, target)
	}
	if !isInside {
		return target
	}
	relative, err := filepath.Rel(from, to)
	if err != nil {
		return target
	}
	return relative
}

// below returns path relative to dir, and whether path is dir or lies within it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && filepath.IsLocal(rel)
}
