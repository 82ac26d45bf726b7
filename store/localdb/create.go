package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/candor-batch/candor/internal/shared/remove"
)

// tunables go into postgresql.conf, where an operator can change them.
const tunables = `
# Candor's defaults
shared_buffers = 64MB
max_connections = 200
jit = off
log_checkpoints = off
`

// create runs initdb in a draft beside the folder and renames that into place,
// so the folder holds either whole data or none.
func (c *cluster) create(ctx context.Context, opts Options) error {
	parent, prefix := filepath.Dir(c.dir), filepath.Base(c.dir)+".draft-"
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	removeDrafts(parent, prefix)
	defer removeDrafts(parent, prefix)
	draft, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return err
	}
	if err := c.initdb(ctx, draft); err != nil {
		return err
	}
	if !opts.NoSync {
		if err := syncTree(draft); err != nil {
			return err
		}
	}
	// Unlike os.Rename, this replaces an empty folder.
	if err := syscall.Rename(draft, c.dir); err != nil {
		return fmt.Errorf("rename %s: %w", draft, err)
	}
	return syncPath(parent)
}

// removeDrafts does its best: a draft that stays is in nobody's way.
func removeDrafts(parent, prefix string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = remove.Tree(filepath.Join(parent, entry.Name()))
		}
	}
}

func (c *cluster) initdb(ctx context.Context, draft string) error {
	folder, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer folder.Close()
	if c.user != nil {
		if err := folder.Chown(int(c.user.Uid), int(c.user.Gid)); err != nil {
			return err
		}
	}
	// The folder's mode guards the socket, so no password is needed.
	cmd := c.command(folder, "initdb", "--pgdata", childFolder, "--username", superuser,
		"--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C", "--no-sync")
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	exited, err := spawn(cmd)
	if err != nil {
		return err
	}
	select {
	case <-exited:
	case <-ctx.Done():
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		<-exited
		return context.Cause(ctx)
	}
	if !cmd.ProcessState.Success() {
		return fmt.Errorf("initdb: %s:\n%s", cmd.ProcessState, bytes.TrimSpace(complaints.Bytes()))
	}
	conf, err := os.OpenFile(filepath.Join(draft, "postgresql.conf"), os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	_, err = conf.WriteString(tunables)
	return errors.Join(err, conf.Close())
}

// syncTree flushes many files at once, so that they share the file system's
// journal commits. Initdb would flush its thousand files one by one.
func syncTree(root string) error {
	var flushes errgroup.Group
	flushes.SetLimit(32)
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			flushes.Go(func() error { return syncPath(path) })
		}
		return err
	})
	return errors.Join(err, flushes.Wait())
}

func syncPath(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
