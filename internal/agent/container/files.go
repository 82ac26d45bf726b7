package container

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// maxReadBytes is the size of the largest file that is read from a container.
const maxReadBytes = 1 << 20

// containerFiles reads and writes a container's files through the engine, as `docker cp` does.
type containerFiles struct {
	api *client.Client
	id  string
	// reachesLayer says that this process can write to the container's layer without the engine.
	reachesLayer bool
}

func (e *Engine) filesOf(id string) containerFiles {
	return containerFiles{api: e.api, id: id, reachesLayer: e.reachesLayers}
}

// archiveEntry is a file or a folder. Writing a folder that exists changes only its owner and mode.
type archiveEntry struct {
	header  tar.Header
	content string
}

func (c containerFiles) stat(ctx context.Context, path string) (container.PathStat, error) {
	result, err := c.api.ContainerStatPath(ctx, c.id, client.ContainerStatPathOptions{Path: path})
	return result.Stat, err
}

// isClosed reports whether a folder is known to be closed to some users.
func (c containerFiles) isClosed(ctx context.Context, folder string) bool {
	stat, err := c.stat(ctx, folder)
	return err == nil && stat.Mode.Perm() != fs.ModePerm
}

// follow returns where a path leads, which is the path itself unless that is a link, and the mode of what is there.
func (c containerFiles) follow(ctx context.Context, path string) (string, fs.FileMode, error) {
	stat, err := c.stat(ctx, path)
	target := filepath.Clean(stat.LinkTarget) // For what is not a link, Docker names no target, and Podman the path itself.
	if err != nil || !filepath.IsAbs(target) || target == path {
		return path, stat.Mode, err
	}
	stat, err = c.stat(ctx, target)
	return target, stat.Mode, err
}

// read returns a file. It returns nil if the path is missing, or is not a plain file of up to maxReadBytes.
func (c containerFiles) read(ctx context.Context, path string) (*archiveEntry, error) {
	result, err := c.api.CopyFromContainer(ctx, c.id, client.CopyFromContainerOptions{SourcePath: path})
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	defer result.Content.Close()
	archive := tar.NewReader(result.Content)
	found, err := archive.Next()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if found.Typeflag != tar.TypeReg || found.Size > maxReadBytes {
		return nil, nil
	}
	content, err := io.ReadAll(archive)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	header := tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: found.Mode & 0o777, Uid: found.Uid, Gid: found.Gid}
	return &archiveEntry{header: header, content: string(content)}, nil
}

// writer says who has written to a container's files.
type writer int

const (
	nobody writer = iota
	theNode
	theEngine
)

// add puts entries with absolute names into a container that has not started.
func (c containerFiles) add(ctx context.Context, entries []archiveEntry) (writer, error) {
	if c.reachesLayer && c.writeToLayer(ctx, entries) == nil {
		return theNode, nil
	}
	return theEngine, c.write(ctx, "/", entries)
}

// write unpacks entries into a folder.
func (c containerFiles) write(ctx context.Context, folder string, entries []archiveEntry) error {
	if len(entries) == 0 {
		return nil
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, entry := range entries {
		entry.header.Size = int64(len(entry.content))
		entry.header.ModTime = time.Now()
		if err := archive.WriteHeader(&entry.header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, entry.content); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	_, err := c.api.CopyToContainer(ctx, c.id, client.CopyToContainerOptions{DestinationPath: folder, Content: &packed})
	return err
}
