package buckets

import (
	"errors"
	"math"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A page ends early once it has done maxPageWork, which takes about 100 ms. One unit is a look at one key.
const (
	maxPageWork = 80_000
	folderWork  = 20
	lookWork    = 30
	queryWork   = 300
	// A step compares one byte of a glob with one of a name.
	globStepsPerWork = 1024
)

// errPause ends a walk that has more to give.
var errPause = errors.New("the page is full")

// visit is a folder that a walk has entered.
type visit struct {
	name   string  // "" or what the names of its objects begin with, slash included
	folder *folder // It is nil for one that exists only as the way to a mapping.
	parent *visit
}

func (v *visit) path() string { return strings.TrimSuffix(v.name, "/") }

// paths returns the folder's path as it is named, and as it is without links.
func (v *visit) paths() []string {
	if v.folder == nil {
		return []string{v.path()}
	}
	return []string{v.path(), v.folder.path}
}

func (v *visit) close() {
	if v.folder != nil {
		v.folder.close()
	}
}

// isLoop reports whether a link has led to a folder that holds one which the walk is in.
func (v *visit) isLoop() bool {
	for above := v.parent; above != nil; above = above.parent {
		if above.folder != nil && isWithin(above.folder.path, v.folder.path) {
			return true
		}
	}
	return false
}

// isOpen reports whether the view may see all of a folder's entries.
func (b *Bucket) isOpen(v *visit) bool {
	return v.folder != nil && b.allows(v.path()) && b.allows(v.folder.path)
}

// isPlain reports whether all of a folder's objects are its entries, and are in the view.
func (b *Bucket) isPlain(v *visit) bool {
	holdsMapping := func(m mapping) bool {
		return slices.ContainsFunc(v.paths(), func(path string) bool { return m.prefix != path && isWithin(m.prefix, path) })
	}
	return b.isOpen(v) && !slices.ContainsFunc(b.mappings, holdsMapping)
}

// enter opens the folder of a name. It returns nil if there is nothing to list in it.
func (b *Bucket) enter(parent *visit, name string) (v *visit, err error) {
	v = &visit{name: name, parent: parent}
	if parent != nil && b.isPlain(parent) {
		// This spares the walk from the bucket's root, which only links and failures need.
		v.folder, err = parent.folder.openFolder(v.path()[len(parent.name):])
		if err == nil && (b.isPrivate(&v.folder.stat) || len(v.folder.path) > maxPathBytes) {
			v.close()
			return nil, nil
		}
		if err == nil {
			return v, nil
		}
	}
	v.folder, err = b.openFolder(v.path())
	switch {
	case errors.Is(err, NoObject) && b.leadsToMapping(v.path()):
		return v, nil
	case errors.Is(err, NoObject):
		return nil, nil
	case err != nil:
		return nil, err
	case v.isLoop():
		v.close()
		return nil, nil
	}
	return v, nil
}

// waysOn returns the keys that lead from a folder towards the mappings and the view's parts below it.
func (b *Bucket) waysOn(v *visit) (keys []string) {
	targets := slices.Clone(b.parts)
	for _, m := range b.mappings {
		targets = append(targets, m.prefix)
	}
	for _, path := range v.paths() {
		for _, target := range targets {
			if rest, ok := below(target, path); ok && rest != "" {
				name, _, _ := strings.Cut(rest, "/")
				keys = dirent{name: name, kind: unix.DT_UNKNOWN}.appendKeys(keys)
			}
		}
	}
	return keys
}

func (l *lister) keys(v *visit, from string) (w window, err error) {
	if l.bucket.isOpen(v) {
		w, err = l.bucket.service.index.keys(l.ctx, v.folder, from, l.began)
		l.work -= w.read
	}
	if !l.bucket.isPlain(v) {
		w.change(l.bucket.waysOn(v), nil, math.MaxInt)
	}
	return w, err
}

func (l *lister) walkBucket() error {
	root, err := l.bucket.enter(nil, "")
	if root == nil {
		return err
	}
	defer root.close()
	return l.walk(root, nil)
}

// walk goes through the names in a folder and below it, from the cursor on. The caller may have read a window already.
func (l *lister) walk(v *visit, w *window) error {
	if rest, ok := strings.CutPrefix(l.scope, v.name); ok && strings.Contains(rest, "/") {
		return l.step(v.name+leadingKey(rest), v) // The folders above the scope need not be read.
	}
	end := min(l.end, past(v.name))
	for from := ""; l.next < end; {
		if rest, ok := strings.CutPrefix(l.next, v.name); ok {
			from = max(from, leadingKey(rest))
		}
		if w == nil || !w.holds(from) {
			read, err := l.keys(v, from)
			if err != nil {
				return err
			}
			w = &read
		}
		var err error
		from, err = l.walkKeys(v, w, from)
		if err != nil || from == "" {
			return err
		}
	}
	return nil
}

// leadingKey returns the key under which a folder has a name that is relative to it.
func leadingKey(rest string) string {
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		return rest[:slash+1]
	}
	return rest
}

// walkKeys steps through a window until it ends, or a prefix has moved the cursor ahead of
// its keys. It returns the key from which to go on, or "" if the folder has no more to give.
func (l *lister) walkKeys(v *visit, w *window, from string) (string, error) {
	for key := range w.keys.from(from) {
		name := v.name + key
		if name >= l.end {
			return "", nil
		}
		before := l.next
		if err := l.step(name, v); err != nil {
			return "", err
		}
		l.work--
		if l.next == before {
			return justAfter(key), nil
		}
		if l.work < 0 { // The cursor has moved, so the list does end.
			return "", errPause
		}
	}
	return w.end, nil
}

// step lists the file or the folder of one key, and moves the cursor past it.
func (l *lister) step(name string, parent *visit) error {
	following := justAfter(name)
	if isPlaceholder(name) {
		following = past(name)
	}
	if following <= l.next {
		return nil
	}
	var err error
	switch {
	case !isPlaceholder(name):
		err = l.consider(listEntry{name: name}, parent)
	case checkName(name) == nil:
		err = l.stepInto(name, parent)
	}
	if err == nil {
		l.next = max(l.next, following)
	}
	return err
}

func (l *lister) stepInto(name string, parent *visit) error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	isPrefix := l.rollUp(name) == name
	if isPrefix && !l.matches(name) {
		return nil
	}
	l.work -= folderWork
	v, err := l.bucket.enter(parent, name)
	if v == nil {
		return err
	}
	defer v.close()
	// A folder is an object or holds one, so it need not be read to be a prefix. That of a mapping is no object.
	isWhole := l.next <= name && past(name) <= l.end
	if isPrefix && isWhole && l.bucket.isOpen(v) && !l.bucket.leadsToMapping(v.folder.path) {
		return l.propose(listEntry{name: name, isPrefix: true, mayBeObject: l.IncludeTrailingDelimiter, folderPath: v.folder.path + "/"})
	}
	if name < l.next || name >= l.end || !l.bucket.isOpen(v) {
		return l.walk(v, nil)
	}
	w, err := l.keys(v, "")
	if err != nil {
		return err
	}
	placeholder := listEntry{name: name}
	if w.keys.bytes > 0 && l.bucket.isPlain(v) {
		placeholder.folderPath = v.folder.path + "/"
	}
	if err := l.consider(placeholder, parent); err != nil {
		return err
	}
	return l.walk(v, &w)
}

// consider proposes a name that may be an object's, or the prefix under which it is listed.
func (l *lister) consider(entry listEntry, parent *visit) error {
	name := entry.name
	prefix := l.rollUp(name)
	if prefix == "" {
		if !l.matches(name) || checkName(name) != nil {
			return nil
		}
		entry.mayBeObject = true
		if !isPlaceholder(name) {
			entry.seen = l.bucket.sightIn(parent, name)
		}
		return l.propose(entry)
	}
	if !l.matches(prefix) {
		l.next = past(prefix)
		return nil
	}
	exists, err := l.exists(name)
	if !exists {
		return err
	}
	return l.propose(listEntry{name: prefix, isPrefix: true, mayBeObject: l.IncludeTrailingDelimiter && name == prefix})
}

// exists cannot wait for a batch, because its answer decides whether the walk skips the rest of a prefix.
func (l *lister) exists(name string) (bool, error) {
	if checkName(name) != nil {
		return false, nil
	}
	if isPlaceholder(name) {
		l.work -= queryWork
		o, err := l.bucket.lookUp(l.ctx, l.bucket.service.store, name)
		return o.Generation != 0, err
	}
	l.work -= lookWork
	_, err := l.bucket.sight(name)
	if errors.Is(err, NoObject) {
		return false, nil
	}
	return err == nil, err
}
