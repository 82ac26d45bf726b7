package buckets

import (
	"context"
	"slices"
	"strings"

	"github.com/candor-batch/candor/store"
)

// A page ends early once its objects have maxPageAttrBytes of metadata. That is known only of the
// entries that are confirmed, so maxProposed bounds by how much a page can exceed it.
const (
	maxPageAttrBytes = 1 << 20
	maxProposed      = 128
)

// lister gathers one page. Its walk proposes entries, which are confirmed in batches, since that takes a query.
type lister struct {
	Query
	cursor
	ctx    context.Context
	bucket *Bucket
	glob   *glob
	// Only names that begin with scope, and that lie from the cursor to before end, can be on the page.
	scope, end string
	work       int // what is left of it

	proposed, confirmed []listEntry
	// expected is how many objects and prefixes the entries should come to.
	expected int
	// attrBytes is about the memory that the metadata of the confirmed objects takes.
	attrBytes int
}

// listEntry is an object, a prefix, or both.
type listEntry struct {
	name     string
	isPrefix bool
	// mayBeObject is settled by confirm, which sets object.
	mayBeObject bool
	object      *Object
	// seen is set for a regular file that the walk has looked at.
	seen *sighting
	// folderPath is set for a folder with entries, or one that is a prefix. Its rows say what it is.
	folderPath string
}

func (e listEntry) results() (count int) {
	if e.isPrefix {
		count++
	}
	if e.object != nil {
		count++
	}
	return count
}

// following is the first name that the entry does not cover.
func (e listEntry) following() string {
	if e.isPrefix {
		return past(e.name)
	}
	return justAfter(e.name)
}

func justAfter(name string) string { return name + "\x00" }

// past sorts after all names that begin with a prefix, because UTF-8 never has this byte.
func past(prefix string) string { return prefix + "\xff" }

func (b *Bucket) newLister(ctx context.Context, q Query, work int) (l *lister, err error) {
	if err := q.check(); err != nil {
		return nil, err
	}
	l = &lister{Query: q, ctx: ctx, bucket: b, scope: q.Prefix, work: work}
	if q.MaxResults == 0 || q.MaxResults > MaxPage {
		l.MaxResults = MaxPage
	}
	l.cursor, err = parseCursor(q.PageToken)
	if err != nil {
		return nil, err
	}
	if q.MatchGlob != "" {
		l.glob, err = compileGlob(q.MatchGlob)
		if err != nil {
			return nil, Invalid.errorf("%q is not a glob: %v", q.MatchGlob, err)
		}
		if strings.HasPrefix(l.glob.prefix, q.Prefix) {
			l.scope = l.glob.prefix
		}
	}
	l.next = max(l.next, l.scope, q.StartOffset)
	l.end = past(l.scope)
	if q.EndOffset != "" {
		l.end = min(l.end, q.EndOffset)
	}
	return l, nil
}

// matches counts its work, which can grow with the lengths of both the glob and the name.
func (l *lister) matches(name string) bool {
	l.work -= len(l.MatchGlob) * len(name) / globStepsPerWork
	return l.glob == nil || l.glob.MatchString(name)
}

// propose adds an entry and moves past it. It returns errPause once there is more than a page.
func (l *lister) propose(entry listEntry) error {
	l.proposed = append(l.proposed, entry)
	l.next = entry.following()
	if entry.isPrefix || entry.folderPath == "" { // Few folders with entries are objects.
		l.expected++
	}
	if l.expected <= l.MaxResults && len(l.proposed) < maxProposed {
		return nil
	}
	if err := l.confirm(); err != nil {
		return err
	}
	if l.expected > l.MaxResults || l.attrBytes > maxPageAttrBytes {
		return errPause
	}
	l.work -= queryWork
	return nil
}

// confirm drops the proposed entries that turn out to be neither objects nor prefixes.
func (l *lister) confirm() error {
	var paths []string
	for _, entry := range l.proposed {
		if entry.seen != nil {
			paths = append(paths, entry.seen.path)
		} else if entry.folderPath != "" {
			paths = append(paths, entry.folderPath)
		}
	}
	rows, err := l.bucket.readRows(l.ctx, l.bucket.service.store, paths...)
	if err != nil {
		return err
	}
	for i := range l.proposed {
		if err := l.applyRows(&l.proposed[i], rows); err != nil {
			return err
		}
	}
	if err := l.describeRest(); err != nil {
		return err
	}
	for _, entry := range l.proposed {
		if entry.results() > 0 {
			l.confirmed = append(l.confirmed, entry)
		}
		if entry.object != nil {
			l.attrBytes += entry.object.bytes()
		}
	}
	l.proposed = nil
	l.expected = 0
	for _, entry := range l.confirmed {
		l.expected += entry.results()
	}
	return nil
}

// bytes is about how much memory the fields take.
func (a Attrs) bytes() int {
	const perKey = 64
	size := len(a.ContentType) + len(a.ContentEncoding) + len(a.ContentDisposition) + len(a.ContentLanguage) + len(a.CacheControl)
	for key, value := range a.Metadata {
		size += perKey + len(key) + len(value)
	}
	return size
}

// applyRows settles most entries. A folder without rows is a prefix, and no object unless it is empty.
func (l *lister) applyRows(entry *listEntry, rows map[string][]store.ObjectFile) error {
	hasRows := len(rows[entry.folderPath]) > 0
	switch seen := entry.seen; {
	case seen != nil && !l.bucket.hasMoved(l.ctx, *seen, rows[seen.path]):
		o, _ := l.bucket.objectOf(*seen, rows[seen.path])
		entry.object = &o
		entry.mayBeObject = false
	case entry.folderPath == "":
	case !entry.isPrefix:
		entry.mayBeObject = hasRows
	case slices.ContainsFunc(rows[entry.folderPath], func(row store.ObjectFile) bool { return row.Leftover }):
		l.work -= queryWork
		visible, err := l.bucket.visiblePrefixes(l.ctx, []string{entry.folderPath})
		entry.isPrefix = len(visible) > 0
		return err
	}
	return nil
}

func (l *lister) describeRest() error {
	var names []string
	for _, entry := range l.proposed {
		if entry.mayBeObject {
			names = append(names, entry.name)
		}
	}
	objects, err := l.bucket.describe(l.ctx, names)
	l.work -= (len(names) - len(objects)) * lookWork
	for i, entry := range l.proposed {
		if len(objects) > 0 && objects[0].Name == entry.name {
			l.proposed[i].object = &objects[0]
			objects = objects[1:]
		}
	}
	return err
}

// page takes as many entries as fit. If there are more, it also returns the name at which the next page begins.
func (l *lister) page() (page Page, next string) {
	for i, entry := range l.confirmed {
		// A prefix stays with the object of its name, or gcsfuse would show that folder twice.
		if i > 0 && len(page.Objects)+len(page.Prefixes)+entry.results() > l.MaxResults {
			return page, l.confirmed[i-1].following()
		}
		if entry.isPrefix {
			page.Prefixes = append(page.Prefixes, entry.name)
		}
		if entry.object != nil {
			page.Objects = append(page.Objects, *entry.object)
		}
	}
	return page, ""
}
