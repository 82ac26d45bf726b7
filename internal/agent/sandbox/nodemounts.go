package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// nodeMounts is what a sandbox must know of the node's mounts.
type nodeMounts struct {
	buckets []string // every path that leads into a bucket's folder without a link
	inProc  []string // what is mounted on parts of /proc, as containers and lxcfs do
}

// mountWatch reads the node's mounts again only if they have changed.
type mountWatch struct {
	config Config
	// fd is the open mount table, on which poll reports each change once.
	// It is no os.File, because Go's own poller would take those reports.
	fd int

	mu    sync.Mutex
	known *nodeMounts
}

func watchMounts(config Config) (*mountWatch, error) {
	fd, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open the table of mounts: %w", err)
	}
	return &mountWatch{config: config, fd: fd}, nil
}

func (w *mountWatch) close() error { return unix.Close(w.fd) }

// current returns the same pointer for as long as the mounts have not changed.
func (w *mountWatch) current() (*nodeMounts, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes, err := unix.Poll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLPRI}}, 0) //nolint:gosec // A descriptor fits.
	if err != nil || changes > 0 {
		w.known = nil
	}
	if w.known == nil {
		table, err := mountinfo.GetMounts(nil)
		if err != nil {
			return nil, fmt.Errorf("read the table of mounts: %w", err)
		}
		w.known = &nodeMounts{buckets: bucketPaths(table, w.config), inProc: mountsInProc(table)}
	}
	return w.known, nil
}

func mountsInProc(table []*mountinfo.Info) []string {
	var paths []string
	for _, m := range table {
		// binfmt_misc is only for root, and touching it may start an automounter.
		if strings.HasPrefix(m.Mountpoint, "/proc/") && !strings.HasSuffix(m.Mountpoint, "/binfmt_misc") {
			paths = append(paths, m.Mountpoint)
		}
	}
	return paths
}

// bucketPaths returns the buckets' folders, and the paths at which other mounts show the same files.
func bucketPaths(table []*mountinfo.Info, config Config) []string {
	// The mounts in the agent's folders are those of tasks, and are hidden anyway.
	table = slices.DeleteFunc(slices.Clone(table), func(m *mountinfo.Info) bool { return withinAny(config.Private, m.Mountpoint) })
	paths := slices.Clone(config.Buckets)
	for _, bucket := range config.Buckets {
		paths = append(paths, aliases(table, bucket)...)
		for _, m := range table {
			if within(bucket, m.Mountpoint) {
				paths = append(paths, aliases(table, m.Mountpoint)...)
			}
		}
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "/" }) // No job could run without it.
}

// aliases returns the paths at which any mount shows a folder or a part of it.
func aliases(table []*mountinfo.Info, dir string) []string {
	home := mountAt(table, dir)
	if home == nil {
		return nil
	}
	inFileSystem := rebase(dir, home.Mountpoint, home.Root)
	var paths []string
	for _, m := range table {
		var path string
		switch {
		case m.Major != home.Major || m.Minor != home.Minor:
			continue
		case within(m.Root, inFileSystem):
			path = rebase(inFileSystem, m.Root, m.Mountpoint)
		case within(inFileSystem, m.Root):
			path = m.Mountpoint
		default:
			continue
		}
		if mountAt(table, path) == m { // Otherwise another mount covers it.
			paths = append(paths, path)
		}
	}
	return paths
}

// mountAt returns the mount that shows a path. Of several at one mount point, the last is on top.
func mountAt(table []*mountinfo.Info, path string) *mountinfo.Info {
	var innermost *mountinfo.Info
	for _, m := range table {
		isFurtherIn := innermost == nil || len(m.Mountpoint) >= len(innermost.Mountpoint)
		if isFurtherIn && within(m.Mountpoint, path) {
			innermost = m
		}
	}
	return innermost
}

// rebase moves a path from within one folder to the same place within another.
func rebase(path, from, to string) string { return filepath.Join(to, strings.TrimPrefix(path, from)) }
