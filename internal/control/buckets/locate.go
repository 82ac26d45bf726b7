package buckets

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxLinks is how many symlinks one name may lead through, as in Linux.
	maxLinks = 40
	// maxPathBytes bounds the path to which symlinks lead, so that it fits the database's index.
	maxPathBytes = 2048
	// taskMounts is where Nextflow mounts buckets, so the links that its tasks make begin with it.
	taskMounts = "/mnt/disks"
)

// location is where a name leads. Each step to it was one system call on an open
// folder that followed no link, so no rename or symlink can make it lead elsewhere.
type location struct {
	path    string    // in the bucket, without links; that of a placeholder ends in a slash
	trail   []*folder // from the mapping's folder down to the last one that exists
	missing []string  // the folders below that one which do not
	base    string    // the name in the last folder, or "" for a placeholder
	stat    unix.Stat_t
	// isModified says that the folders of the trail have to be synced.
	isModified bool
}

func (l *location) folder() *folder { return l.trail[len(l.trail)-1] }

// holds reports whether there is a file of this type at the location.
func (l *location) holds(fileType uint32) bool { return typeOf(&l.stat) == fileType }

func (l *location) exists() bool { return l.stat.Mode != 0 }

// sync makes a change durable. It syncs the whole trail, since another call may have made a folder and not synced it yet.
func (l *location) sync() error {
	if !l.isModified {
		return nil
	}
	for _, f := range slices.Backward(l.trail) {
		if err := f.sync(); err != nil {
			return err
		}
	}
	return nil
}

// close may be called twice. A name can have 512 folders, so a call closes them before it waits for a client or a lock.
func (l *location) close() {
	for _, f := range l.trail {
		f.close()
	}
}

// Whether locate follows a symlink that is the last part of a name.
const (
	followLink = true
	keepLink   = false
)

// locate walks to a name, which need not exist. It follows the links that stay within the view.
func (b *Bucket) locate(name string, follow bool) (*location, error) {
	isFolder := name == "" || isPlaceholder(name)
	wanted := strings.TrimSuffix(name, "/")
	for range maxLinks {
		isAllowed := b.allows(wanted) || isFolder && b.leadsToAllowed(wanted)
		if !isAllowed || len(wanted) > maxPathBytes || slices.Contains(strings.Split(wanted, "/"), stagingName) {
			return nil, Forbidden.errorf("%q leads outside the folders that allow.buckets opens in the bucket %s", name, b.name)
		}
		m, ok := b.mappingOf(wanted)
		if !ok {
			return nil, Forbidden.errorf("%q is outside the folders of the bucket %s that serve --bucket maps", name, b.name)
		}
		at := &location{path: wanted}
		if isFolder {
			at.path += "/"
		}
		target, err := b.walk(at, m, isFolder, follow)
		if err == nil && target == "" {
			return at, nil
		}
		at.close()
		if err != nil {
			return nil, b.refusal(name, err)
		}
		wanted, ok = b.pathOfTarget(target, m)
		if !ok {
			return nil, Forbidden.errorf("%q leads through a symlink out of the bucket %s", name, b.name)
		}
	}
	return nil, Conflict.errorf("%q leads through too many symlinks", name)
}

// walk fills in a location. If it meets a link, it returns the machine's path at which the walk goes on.
func (b *Bucket) walk(at *location, m mapping, isFolder, follow bool) (target string, err error) {
	root, err := openRoot(m.dir, m.prefix)
	if err != nil {
		return "", err
	}
	at.trail = append(at.trail, root)
	if m.private || b.isPrivate(&root.stat) {
		return "", b.refusePrivate(at.path)
	}
	rest, _ := below(strings.TrimSuffix(at.path, "/"), m.prefix)
	at.stat = root.stat
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		isBase := rest == "" && !isFolder
		switch {
		case isBase:
			at.base = name
			err = at.look()
		case at.missing != nil:
			at.missing = append(at.missing, name)
		default:
			err = at.enter(name)
		}
		switch {
		case err != nil:
			return "", err
		case at.exists() && b.isPrivate(&at.stat):
			return "", b.refusePrivate(at.path)
		case at.holds(unix.S_IFLNK) && (follow || !isBase):
			return readTarget(m, at.folder(), name, rest)
		case at.exists() && !isBase && !at.holds(unix.S_IFDIR):
			return "", Conflict.errorf("objects are files in folders, so %q cannot exist beside %q", at.path, path.Join(at.folder().path, name))
		}
	}
	return "", nil
}

// enter adds a folder to the trail. If the name is not a folder's, it notes what is there instead.
func (l *location) enter(name string) error {
	next, err := l.folder().openFolder(name)
	if err == nil {
		l.trail = append(l.trail, next)
		l.stat = next.stat
		return nil
	}
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		l.stat, err = l.folder().lstat(name)
		if err == nil && l.holds(unix.S_IFDIR) {
			return l.enter(name) // It has just become one.
		}
	}
	if isGone(err) {
		l.stat = unix.Stat_t{}
		l.missing = []string{name}
		return nil
	}
	return err
}

// look notes what has the location's base name.
func (l *location) look() (err error) {
	if l.missing != nil {
		return nil
	}
	l.stat, err = l.folder().lstat(l.base)
	if isGone(err) {
		l.stat = unix.Stat_t{}
		return nil
	}
	return err
}

func readTarget(m mapping, f *folder, link, rest string) (string, error) {
	target, err := f.readlink(link)
	within, _ := below(f.path, m.prefix)
	if isGone(err) || errors.Is(err, unix.EINVAL) { // It has just been replaced, so the walk starts again.
		return path.Join(m.dir, within, link, rest), nil
	}
	if path.IsAbs(target) {
		return path.Join(target, rest), err
	}
	return path.Join(m.dir, within, target, rest), err
}

// pathOfTarget translates a path of the machine's, or of a task's, to one in the bucket.
func (b *Bucket) pathOfTarget(target string, current mapping) (string, bool) {
	for _, m := range append([]mapping{current}, b.mappings...) {
		for _, dir := range []string{m.dir, m.alias} {
			if rest, ok := below(target, dir); ok {
				return path.Join(m.prefix, rest), true
			}
		}
	}
	return below(target, path.Join(taskMounts, b.name))
}

func (b *Bucket) isPrivate(stat *unix.Stat_t) bool { return slices.Contains(b.private, idOf(stat)) }

func (b *Bucket) refusePrivate(name string) error {
	return Forbidden.errorf("%q in the bucket %s is among Candor's own files, which are never served", name, b.name)
}

// find is locate for a call that reads. A name that leads to nothing that the view may see is not found.
func (b *Bucket) find(name string, follow bool) (*location, error) {
	at, err := b.locate(name, follow)
	if _, isRefusal := errors.AsType[*Error](err); isRefusal {
		return nil, NoObject.errorf("%v (%v)", b.noObject(name), err)
	}
	if err == nil && !at.exists() {
		at.close()
		return nil, b.noObject(name)
	}
	return at, err
}

// openFolder opens a folder that is allowed, or that lies above one which is. The bucket's own is "".
func (b *Bucket) openFolder(path string) (*folder, error) {
	at, err := b.find(path+"/", followLink)
	if err != nil {
		return nil, err
	}
	last := at.folder()
	at.trail = at.trail[:len(at.trail)-1]
	at.close()
	return last, nil
}
