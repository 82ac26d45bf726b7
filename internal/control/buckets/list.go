package buckets

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"
)

// MaxPage is the most objects and prefixes that a page has, as on Google.
const MaxPage = 1000

// A page spends about 100 ms on hashing plain files at most, and less if it has many objects to describe.
const (
	pageHashBytes     = 64 << 20
	hashBytesPerEntry = 48 << 10
)

// Query has the parameters of Google's objects.list.
type Query struct {
	Prefix, Delimiter        string
	IncludeTrailingDelimiter bool
	StartOffset, EndOffset   string
	MatchGlob                string
	MaxResults               int // 0 stands for MaxPage
	PageToken                string
}

func (q Query) check() error {
	for _, text := range []string{q.Prefix, q.Delimiter, q.StartOffset, q.EndOffset, q.MatchGlob} {
		if len(text) > MaxNameBytes {
			return Invalid.errorf("a prefix, delimiter, offset or glob may have %d bytes, and one has %d", MaxNameBytes, len(text))
		}
	}
	if q.MaxResults < 0 {
		return Invalid.errorf("maxResults cannot be negative")
	}
	return nil
}

// rollUp returns the prefix under which a name is listed, or "" if it is listed as itself.
func (q Query) rollUp(name string) string {
	rest, ok := strings.CutPrefix(name, q.Prefix)
	at := strings.Index(rest, q.Delimiter)
	if !ok || at < 0 || q.Delimiter == "" {
		return ""
	}
	return name[:len(q.Prefix)+at+len(q.Delimiter)]
}

// Page is a part of a list. It can be short, or empty, and still have a token: a search that finds little returns in between.
type Page struct {
	// Objects lack their hashes if they are plain files that would take too long to read.
	Objects       []Object
	Prefixes      []string
	NextPageToken string
}

// cursor is the content of a page token.
type cursor struct {
	// began is when the first page was asked for. Later pages need not show what has changed since.
	began time.Time
	next  string // No earlier name is left to list.
}

func (c cursor) token() string {
	began := binary.BigEndian.AppendUint64(nil, uint64(c.began.UnixNano()))
	return base64.RawURLEncoding.EncodeToString(append(began, c.next...))
}

func parseCursor(token string) (cursor, error) {
	now := time.Now()
	if token == "" {
		return cursor{began: now}, nil
	}
	const timeBytes = 8
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(data) <= timeBytes || len(data) > 2*MaxNameBytes {
		return cursor{}, Invalid.errorf("the page token is not one that a list has given")
	}
	age := now.Sub(time.Unix(0, int64(binary.BigEndian.Uint64(data))))
	return cursor{began: now.Add(-max(age, 0)), next: string(data[timeBytes:])}, nil
}

// List returns a page of the view's objects, in the order of their names' bytes.
func (b *Bucket) List(ctx context.Context, q Query) (Page, error) {
	return b.list(ctx, q, maxPageWork)
}

func (b *Bucket) list(ctx context.Context, q Query, work int) (Page, error) {
	l, err := b.newLister(ctx, q, work)
	if err != nil {
		return Page{}, err
	}
	err = l.walkBucket()
	isComplete := err == nil
	if isComplete || errors.Is(err, errPause) {
		err = l.confirm()
	}
	if err != nil {
		return Page{}, err
	}
	page, next := l.page()
	if next == "" && !isComplete {
		next = l.next
	}
	if next != "" {
		page.NextPageToken = cursor{began: l.began, next: next}.token()
	}
	return page, b.addHashes(ctx, page.Objects, pageHashBytes-int64(len(page.Objects))*hashBytesPerEntry)
}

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
}

// listEntry is an object, a prefix, or both.
type listEntry struct {
	name     string
	isPrefix bool
	// mayBeObject is settled by confirm, which sets object.
	mayBeObject bool
	object      *Object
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

func (l *lister) matches(name string) bool { return l.glob == nil || l.glob.MatchString(name) }

// propose adds an entry and moves past it. It returns errPause once there is more than a page.
func (l *lister) propose(entry listEntry) error {
	l.proposed = append(l.proposed, entry)
	l.next = entry.following()
	if entry.isPrefix || entry.folderPath == "" { // Few folders with entries are objects.
		l.expected++
	}
	if l.expected <= l.MaxResults {
		return nil
	}
	if err := l.confirm(); err != nil {
		return err
	}
	if l.expected > l.MaxResults {
		return errPause
	}
	l.work -= queryWork
	return nil
}

// confirm drops the proposed entries that turn out to be neither objects nor prefixes.
func (l *lister) confirm() error {
	if err := l.confirmFolders(); err != nil {
		return err
	}
	var names []string
	for _, entry := range l.proposed {
		if entry.mayBeObject {
			names = append(names, entry.name)
		}
	}
	objects, err := l.bucket.describe(l.ctx, names)
	if err != nil {
		return err
	}
	l.work -= (len(names) - len(objects)) * lookWork
	for _, entry := range l.proposed {
		if len(objects) > 0 && objects[0].Name == entry.name {
			entry.object = &objects[0]
			objects = objects[1:]
		}
		if entry.results() > 0 {
			l.confirmed = append(l.confirmed, entry)
		}
	}
	l.proposed = nil
	l.expected = 0
	for _, entry := range l.confirmed {
		l.expected += entry.results()
	}
	return nil
}

// confirmFolders goes by the rows of folders. Most have none, and so are prefixes, and no objects unless they are empty.
func (l *lister) confirmFolders() error {
	var paths []string
	for _, entry := range l.proposed {
		if entry.folderPath != "" {
			paths = append(paths, entry.folderPath)
		}
	}
	rows, err := l.bucket.readRows(l.ctx, l.bucket.service.store, paths...)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return len(rows[path]) == 0 })
	visible, err := l.bucket.visiblePrefixes(l.ctx, paths)
	if err != nil {
		return err
	}
	for i := range l.proposed {
		entry := &l.proposed[i]
		switch hasRows := len(rows[entry.folderPath]) > 0; {
		case entry.folderPath == "":
		case entry.isPrefix:
			entry.isPrefix = !hasRows || slices.Contains(visible, entry.folderPath)
		default:
			entry.mayBeObject = hasRows
		}
	}
	return nil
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
