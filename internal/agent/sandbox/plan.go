package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// layer is one mount of a sandbox, which lies on top of the node's files.
type layer struct {
	path   string
	kind   layerKind
	source string // the node's path that a bind shows
}

type layerKind int

const (
	bind        layerKind = iota // shows source, which must exist
	bindIfThere                  // shows source, or copies it if it is a link
	hideBucket
	hidePrivate
	newShm
	newProc
)

// busDir holds the socket of D-Bus, over which systemd tells any user the command lines of all processes.
const busDir = "/run/dbus"

// plan lists the sandbox's layers, with each before those within it. closed is the result of closedParent.
func (s *Sandbox) plan(mounts nodeMounts, closed string) []layer {
	p := s.pool
	var layers []layer
	show := func(kind layerKind, paths ...string) {
		for _, path := range paths {
			layers = append(layers, layer{path: path, kind: kind, source: path})
		}
	}
	var replaced []string
	for _, own := range []layer{{path: p.tmp, kind: bind, source: s.TmpDir()}, {path: p.shm, kind: newShm}} {
		if own.path != "" && !slices.Contains(s.spec.Keep, own.path) {
			layers = append(layers, own)
			replaced = append(replaced, own.path)
		}
	}
	for _, entry := range s.spec.Keep {
		if withinAny(replaced, entry) {
			show(bindIfThere, entry)
		}
	}
	if p.procErr == nil {
		layers = append(layers, layer{path: "/proc", kind: newProc})
		show(bindIfThere, mounts.inProc...)
	}

	private := slices.Clone(p.config.Private)
	if closed != "" {
		private = append(private, closed)
	}
	allowed := resolveHostPaths(s.spec.HostPaths, mounts.buckets)
	var hidden []string
	for _, dir := range mounts.buckets {
		isGone := slices.Contains(replaced, dir) || withinAny(private, dir)
		if !isGone && !model.Covers(allowed, dir) {
			layers = append(layers, layer{path: dir, kind: hideBucket})
			hidden = append(hidden, dir)
		}
	}
	if !model.Covers(allowed, busDir) {
		layers = append(layers, layer{path: busDir, kind: hidePrivate})
		hidden = append(hidden, busDir)
	}
	for _, dir := range allowed {
		if withinAny(hidden, dir) && !withinAny(private, dir) {
			show(bindIfThere, dir)
		}
	}
	for _, dir := range private {
		if !slices.Contains(replaced, dir) {
			layers = append(layers, layer{path: dir, kind: hidePrivate})
		}
	}
	// If the node's /tmp is itself a folder to hide, nothing may be kept from it.
	layers = slices.DeleteFunc(layers, func(l layer) bool {
		parent := filepath.Dir(l.path)
		isInBucket := slices.Contains(mounts.buckets, parent) && !model.Covers(allowed, l.path)
		return l.kind == bindIfThere && (isInBucket || slices.Contains(private, parent))
	})
	if s.spec.Account != nil {
		layers = append(layers, layer{path: passwdFile, kind: bind, source: s.passwdCopy()})
	}
	show(bind, s.dir)
	show(bind, s.spec.Show...)

	slices.SortStableFunc(layers, func(a, b layer) int { return strings.Compare(a.path, b.path) })
	return slices.Compact(layers)
}

// entriesToKeep reduces Spec.Keep to /tmp, /dev/shm and entries directly in them.
//
// Showing an entry of a folder that anyone may enter gives no one new rights, whatever links lie
// within it. Showing a deeper path would skip the permissions of the folders above it.
func (p *Pool) entriesToKeep(paths []string) []string {
	var entries []string
	for _, path := range paths {
		for _, form := range withResolved(path) {
			if entry, found := p.entryOf(form); found {
				entries = append(entries, entry)
			}
		}
	}
	slices.Sort(entries)
	return slices.Compact(entries)
}

// IsReplaced reports whether a path of the node leads to or into /tmp or /dev/shm.
func (p *Pool) IsReplaced(path string) bool { return len(p.entriesToKeep([]string{path})) > 0 }

// IsReplacedWhole reports whether a path of the node leads to /tmp or /dev/shm itself.
func (p *Pool) IsReplacedWhole(path string) bool {
	return slices.ContainsFunc(withResolved(path), func(form string) bool { return form == p.tmp || form == p.shm })
}

// entryOf returns the entry of /tmp or /dev/shm through which a path leads, or that folder itself.
func (p *Pool) entryOf(path string) (string, bool) {
	for _, dir := range []string{p.tmp, p.shm} {
		if dir != "" && within(dir, path) {
			name, _, _ := strings.Cut(strings.TrimPrefix(path[len(dir):], "/"), "/")
			return filepath.Join(dir, name), true
		}
	}
	return "", false
}

// withResolved returns an absolute path, and also where its links lead if that is elsewhere.
func withResolved(path string) []string {
	if !filepath.IsAbs(path) {
		return nil
	}
	path = filepath.Clean(path)
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || resolved == path {
		return []string{path}
	}
	return []string{path, resolved}
}

// resolveHostPaths follows the links in allow.hostPaths, except those in a bucket, which a job may have made.
func resolveHostPaths(entries, buckets []string) []string {
	var paths []string
	for _, entry := range entries {
		path := filepath.Clean(entry)
		result := path
		for _, parent := range lineage(path) {
			resolved, err := filepath.EvalSymlinks(parent)
			if err != nil {
				break
			}
			result = filepath.Join(resolved, path[len(parent):])
			if withinAny(buckets, resolved) {
				break
			}
		}
		paths = append(paths, result)
	}
	return paths
}

// lineage returns /a, /a/b and /a/b/c for /a/b/c, and nothing for a relative path.
func lineage(path string) []string {
	var dirs []string
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		dirs = append(dirs, path)
	}
	slices.Reverse(dirs)
	return dirs
}

// within reports whether path is dir or lies in it. Both must be clean.
func within(dir, path string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return found && (rest == "" || rest[0] == '/')
}

func withinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, path) })
}
