package buckets

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/store"
)

// rowReader is the store, or a lock on it.
type rowReader interface {
	ObjectFiles(ctx context.Context, bucket string, paths []string) ([]store.ObjectFile, error)
}

// details is the JSON in an object's row.
type details struct {
	Attrs
	Patches        int64     `json:"patches,omitempty"`
	Updated        time.Time `json:"updated,omitzero"`
	ComponentCount int       `json:"componentCount,omitempty"`
}

func (b *Bucket) readRows(ctx context.Context, from rowReader, paths ...string) (map[string][]store.ObjectFile, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	rows, err := from.ObjectFiles(ctx, b.name, paths)
	byPath := map[string][]store.ObjectFile{}
	for _, row := range rows {
		byPath[string(row.Path)] = append(byPath[string(row.Path)], row)
	}
	return byPath, err
}

func stampOfRow(row store.ObjectFile) stamp {
	return stamp{inode: row.Inode, size: row.Size, mtime: row.Mtime, ctime: row.Ctime}
}

// rowOf picks the row that belongs to a file. One with another ctime is left by a chmod,
// and one with another inode as well by a folder that was restored or moved to another disk.
func rowOf(file stamp, rows []store.ObjectFile) (best store.ObjectFile, found bool) {
	for _, row := range rows {
		if !file.sameContent(stampOfRow(row)) {
			continue
		}
		if row.Inode == file.inode {
			return row, true
		}
		if row.Ctime > best.Ctime {
			best = row
			found = true
		}
	}
	return best, found
}

func (o Object) row() store.ObjectFile {
	stored := details{Attrs: o.Attrs, Patches: o.Metageneration - 1, ComponentCount: o.ComponentCount}
	if o.Updated.After(o.Created) {
		stored.Updated = o.Updated
	}
	text, _ := json.Marshal(stored) // Attrs.check has refused what JSON cannot hold.
	return store.ObjectFile{
		Bucket: o.Bucket, Path: []byte(o.path),
		Inode: o.stamp.inode, Mtime: o.stamp.mtime, Ctime: o.stamp.ctime, Size: o.Size,
		CRC32C: o.CRC32C, MD5: o.MD5, Details: text,
	}
}

func (o *Object) applyDetails(row store.ObjectFile) {
	var stored details
	_ = json.Unmarshal(row.Details, &stored) // Postgres has checked it.
	o.Attrs = stored.Attrs
	o.Metageneration = stored.Patches + 1
	o.ComponentCount = stored.ComponentCount
	if stored.Updated.After(o.Created) {
		o.Updated = stored.Updated
	}
}

// plainObject describes a file about which nothing is stored.
func (b *Bucket) plainObject(name, path string, file stamp) Object {
	written := time.Unix(0, file.mtime).UTC()
	return Object{
		Bucket: b.name, Name: name, Size: file.size,
		Generation: file.generation(), Metageneration: 1, Created: written, Updated: written,
		path: path, stamp: file,
	}
}

// placeholder describes a folder's object. Its stamp has only a ctime, since a folder changes with its entries.
func (b *Bucket) placeholder(name, path string, created time.Time) Object {
	o := b.plainObject(name, path, stamp{ctime: created.UnixNano()})
	o.Generation = created.UnixMicro()
	o.Created = created.UTC()
	o.Updated = o.Created
	o.Hashes = newDigest(true).sums()
	return o
}

// sighting is what was found at a name, before the database is asked.
type sighting struct {
	name, path    string
	stamp         stamp
	isEmptyFolder bool
	seenAt        int64 // by fileClock
}

// sight returns NoObject unless the name leads to a regular file, or ends in a slash and leads to a folder.
func (b *Bucket) sight(name string) (sighting, error) {
	seenAt := fileClock()
	at, err := b.find(name, followLink)
	if err != nil {
		return sighting{}, err
	}
	defer at.close()
	seen := sighting{name: name, path: at.path, stamp: stampOf(&at.stat), seenAt: seenAt}
	switch {
	case !b.allows(at.path) || at.path == "/":
		return seen, b.noObject(name)
	case isPlaceholder(name):
		seen.isEmptyFolder = len(at.trail) > 1 && at.folder().isEmpty()
	case !at.holds(unix.S_IFREG):
		return seen, b.noObject(name)
	}
	return seen, nil
}

// objectOf joins a sighting to its path's rows. A folder is an object if a client
// has uploaded it as one, or if it is empty, since nothing else would show that it exists.
func (b *Bucket) objectOf(seen sighting, rows []store.ObjectFile) (o Object, isObject bool) {
	if isPlaceholder(seen.name) {
		if row, ok := uploadedPlaceholder(rows); ok {
			o = b.placeholder(seen.name, seen.path, time.Unix(0, row.Ctime))
			o.applyDetails(row)
			return o, true
		}
		o = b.placeholder(seen.name, seen.path, time.UnixMicro(seen.stamp.generation()))
		return o, seen.isEmptyFolder && !isMarkedLeftover(seen.stamp, rows)
	}
	o = b.plainObject(seen.name, seen.path, seen.stamp)
	if row, ok := rowOf(seen.stamp, rows); ok {
		o.applyDetails(row)
		o.earlierCRC32C = row.CRC32C
		if stampOfRow(row) == seen.stamp {
			o.Hashes = Hashes{CRC32C: row.CRC32C, MD5: row.MD5}
		}
	}
	return o, true
}

// describe returns those of the names that are objects, in order, with the hashes that are known.
func (b *Bucket) describe(ctx context.Context, names []string) ([]Object, error) {
	return b.describeFrom(ctx, b.service.store, names)
}

// maxLooks bounds how often a call looks again at a file that keeps changing.
const maxLooks = 3

func (b *Bucket) describeFrom(ctx context.Context, from rowReader, names []string) ([]Object, error) {
	found := make(map[string]Object, len(names))
	unsure := names
	for look := 0; look < maxLooks && len(unsure) > 0; look++ {
		sightings, paths, err := b.sightAll(unsure)
		if err != nil {
			return nil, err
		}
		rows, err := b.readRows(ctx, from, paths...)
		if err != nil {
			return nil, err
		}
		for _, name := range unsure {
			delete(found, name)
		}
		unsure = nil
		for _, seen := range sightings {
			o, isObject := b.objectOf(seen, rows[seen.path])
			if isObject {
				found[seen.name] = o
			}
			if isObject && b.hasMoved(ctx, seen, rows[seen.path]) {
				unsure = append(unsure, seen.name)
			}
		}
	}
	objects := make([]Object, 0, len(found))
	for _, name := range names {
		if o, ok := found[name]; ok {
			objects = append(objects, o)
		}
	}
	return objects, ctx.Err()
}

func (b *Bucket) sightAll(names []string) (sightings []sighting, paths []string, err error) {
	for _, name := range names {
		seen, err := b.sight(name)
		if errors.Is(err, NoObject) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		sightings = append(sightings, seen)
		paths = append(paths, seen.path)
	}
	return sightings, paths, nil
}

// hasMoved looks again at a file that had not settled, or that an upload may have replaced before its rows were read.
func (b *Bucket) hasMoved(ctx context.Context, seen sighting, rows []store.ObjectFile) bool {
	isOwn := func(row store.ObjectFile) bool { return stampOfRow(row) == seen.stamp }
	hasOnlyOtherRows := len(rows) > 0 && !slices.ContainsFunc(rows, isOwn)
	if isPlaceholder(seen.name) || !hasOnlyOtherRows && !seen.stamp.isFresh(seen.seenAt) {
		return false
	}
	seen.stamp.settle(ctx)
	again, err := b.sight(seen.name)
	return err != nil || again.stamp != seen.stamp
}

// lookUp describes one object, and returns the zero Object if there is none.
func (b *Bucket) lookUp(ctx context.Context, from rowReader, name string) (Object, error) {
	if at, err := b.find(name, followLink); err == nil {
		at.folder().refresh(at.base)
		at.close()
	}
	objects, err := b.describeFrom(ctx, from, []string{name})
	if err != nil || len(objects) == 0 {
		return Object{}, err
	}
	return objects[0], nil
}

// existing describes an object that must exist and meet conditions.
func (b *Bucket) existing(ctx context.Context, from rowReader, name string, conditions Conditions) (Object, error) {
	err := b.checkAllowed(name)
	if errors.Is(err, Invalid) {
		return Object{}, NoObject.errorf("No such object in %s: %v", b.name, err)
	}
	if err != nil {
		return Object{}, err
	}
	o, err := b.lookUp(ctx, from, name)
	if err != nil {
		return o, err
	}
	if o.Generation == 0 || conditions.Generation != 0 && conditions.Generation != o.Generation {
		return Object{}, b.noObject(name)
	}
	return o, conditions.check(o)
}
