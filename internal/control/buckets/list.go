package buckets

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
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
	b.hashTinyFiles(page.Objects)
	return page, b.addHashes(ctx, page.Objects, pageHashBytes-int64(len(page.Objects))*hashBytesPerEntry)
}
