package buckets

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Target is an object that is to be written.
type Target struct {
	Name  string     `json:"name"`
	Attrs Attrs      `json:"attrs"`
	If    Conditions `json:"if"`
	// Hashes are checked before the object appears.
	Hashes Hashes `json:"hashes"`
}

// Write stores an object, whose size may be UnknownSize. It appears whole or not at all, and is on disk when Write returns.
func (b *Bucket) Write(ctx context.Context, target Target, size int64, data io.Reader) (Object, error) {
	return b.write(ctx, target, size, data, 0)
}

// write is Write for an object with some components, which is composite unless they are 0.
func (b *Bucket) write(ctx context.Context, target Target, size int64, data io.Reader, components int) (o Object, err error) {
	defer func() { err = b.refusal(target.Name, err) }()
	at, err := b.checkTarget(ctx, target, size)
	if err != nil {
		return o, err
	}
	defer at.close()
	if isPlaceholder(target.Name) {
		return b.writePlaceholder(ctx, target, data)
	}
	room := b.claimFor(target.Name, at)
	defer room.release()
	if err := room.admit(ctx, at.folder().file, 0, size); err != nil {
		return o, err
	}
	upload, err := b.stage(ctx, at)
	defer upload.discard()
	if err != nil {
		return o, err
	}
	at.close()
	if size != UnknownSize {
		data = io.LimitReader(data, size+1)
	}
	sums := newDigest(components == 0)
	written, err := sums.copy(ctx, &fileWriter{ctx: ctx, file: upload.file, claim: room, end: size}, data)
	if err != nil {
		return o, err
	}
	if size != UnknownSize && written != size {
		return o, Invalid.errorf("the data do not have the %d bytes that were announced", size)
	}
	return b.publish(ctx, target, upload, room, sums.sums(), components)
}

// checkTarget refuses what can be refused before any data is sent, and returns where the object would be.
func (b *Bucket) checkTarget(ctx context.Context, target Target, size int64) (*location, error) {
	if err := b.checkAllowed(target.Name); err != nil {
		return nil, err
	}
	if err := target.Attrs.check(); err != nil {
		return nil, err
	}
	if size < UnknownSize || size > MaxObjectBytes {
		return nil, refuseSize()
	}
	if isPlaceholder(target.Name) && size > 0 {
		return nil, refusePlaceholderData(target.Name)
	}
	at, err := b.locate(target.Name, keepLink)
	if err != nil {
		return nil, err
	}
	if _, err := b.checkReplaceable(ctx, b.service.store, target, at); err != nil {
		at.close()
		return nil, err
	}
	return at, nil
}

func refuseSize() error { return Invalid.errorf("an object may have up to 5 TiB") }

// checkReplaceable checks the conditions of a write, and returns the object that it would replace.
func (b *Bucket) checkReplaceable(ctx context.Context, from rowReader, target Target, at *location) (old Object, err error) {
	if !b.allows(at.path) || at.path == "/" {
		return old, Forbidden.errorf("%q leads outside the folders that allow.buckets opens in the bucket %s", target.Name, b.name)
	}
	if at.exists() {
		old, err = b.lookUp(ctx, from, target.Name)
		if err != nil {
			return old, err
		}
	}
	if err := target.If.check(old); err != nil || isPlaceholder(target.Name) {
		return old, err
	}
	if at.exists() && !at.holds(unix.S_IFREG) && !at.holds(unix.S_IFLNK) && !at.holds(unix.S_IFDIR) {
		return old, Conflict.errorf("%q is a FIFO, a socket or a device in the bucket's folder", target.Name)
	}
	return old, b.checkVacant(ctx, from, at)
}

func (b *Bucket) claimFor(name string, at *location) *claim {
	return &claim{bucket: b, name: name, replaces: at.fileSize()}
}

// fileSize is the size of the regular file at a location, or 0.
func (l *location) fileSize() int64 {
	if !l.holds(unix.S_IFREG) {
		return 0
	}
	return l.stat.Size
}

// publish makes a complete file an object. Its row is stored first, so that neither a reader nor a crash meets it without its metadata.
func (b *Bucket) publish(ctx context.Context, target Target, upload *staged, room *claim, hashes Hashes, components int) (o Object, err error) {
	if err := target.Hashes.verify(hashes); err != nil {
		return o, err
	}
	at, err := b.locate(target.Name, keepLink)
	if err != nil {
		return o, err
	}
	defer at.close()
	file, err := seal(upload.file, at)
	if err != nil {
		return o, err
	}
	if err := room.confirm(ctx, file.size, at.fileSize()); err != nil {
		return o, err
	}
	o = b.plainObject(target.Name, at.path, file)
	o.Attrs = target.Attrs
	o.Hashes = hashes
	o.ComponentCount = components
	if components > 0 {
		o.MD5 = nil
	}
	sealed := rightsAt(at)
	at.close()
	return b.install(ctx, o, target, func(ctx context.Context, c *change, at *location) (unix.Stat_t, error) {
		// Another upload may have been making the folder, which had not got its owner yet.
		if rightsAt(at) != sealed {
			if err := inheritRights(upload.file, at); err != nil {
				return unix.Stat_t{}, err
			}
		}
		if err := upload.moveTo(ctx, c, at); err != nil {
			return unix.Stat_t{}, err
		}
		b.service.changed(b, at.path, o.Size-at.fileSize())
		room.resize(0)
		return statOf(upload.file)
	})
}

// seal gives a file its rights and a time that no other version has, and puts it on disk.
func seal(file *os.File, at *location) (stamp, error) {
	if err := inheritRights(file, at); err != nil {
		return stamp{}, err
	}
	now := time.Now()
	_ = os.Chtimes(procPath(file), now, now) // Without it, the file has the coarser time of its last write.
	if err := file.Sync(); err != nil {
		return stamp{}, err
	}
	stat, err := statOf(file)
	return stampOf(&stat), err
}

// install announces a file's row, and then has `move` put the file at the target if its conditions hold.
func (b *Bucket) install(ctx context.Context, o Object, target Target, move func(context.Context, *change, *location) (unix.Stat_t, error)) (Object, error) {
	announced := o.row()
	announced.Ctime = 0
	if err := b.service.store.AnnounceObjectFile(ctx, announced); err != nil {
		return Object{}, err
	}
	isMoved := false
	err := b.change(ctx, target.Name, func(ctx context.Context, c *change) error {
		at, _, err := c.prepare(ctx, target)
		if err != nil {
			return err
		}
		c.holdLargeFile(at)
		stat, err := move(ctx, c, at)
		if err != nil && !at.exists() {
			_ = c.prune(ctx, at, "") // It may have made folders.
		}
		if isGone(err) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.EISDIR) {
			return errChanged
		}
		if err != nil {
			return err
		}
		isMoved = true
		o.path = at.path
		o.stamp.ctime = stampOf(&stat).ctime
		o.Generation = o.stamp.generation()
		c.lock.Save(o.row())
		return nil
	})
	if err != nil && !isMoved {
		_ = b.service.store.DropObjectFile(context.WithoutCancel(ctx), announced) // Otherwise it is swept.
		return Object{}, err
	}
	if err != nil {
		return Object{}, afterEffect(err)
	}
	o.stamp.settle(ctx)
	return o, nil
}

// prepare checks a target's conditions, and makes the folders that it needs.
func (c *change) prepare(ctx context.Context, target Target) (at *location, old Object, err error) {
	at, err = c.locate(target.Name)
	if err != nil {
		return nil, old, err
	}
	old, err = c.checkReplaceable(ctx, c.lock, target, at)
	if err != nil {
		return nil, old, err
	}
	at.isModified = true
	if at.holds(unix.S_IFDIR) && !isPlaceholder(target.Name) {
		return at, old, c.clear(ctx, at)
	}
	for _, name := range at.missing {
		made, err := at.folder().makeFolder(name, inheritedMode(at.folder()))
		if isGone(err) || errors.Is(err, unix.ENOTDIR) {
			return nil, old, errChanged
		}
		if err != nil {
			return nil, old, err
		}
		at.trail = append(at.trail, made)
		c.lock.Forget(made.path + "/") // A task may have removed a folder of this name that was an object.
	}
	at.missing = nil
	return at, old, nil
}

// holdLargeFile keeps a file that is about to be removed until the lock is given up, since freeing its blocks takes long.
func (c *change) holdLargeFile(at *location) {
	if at.fileSize() <= smallFile {
		return
	}
	if file, _, err := at.folder().open(at.base, unix.O_PATH, 0); err == nil {
		c.afterwards = append(c.afterwards, file.Close)
	}
}

func refusePlaceholderData(name string) error {
	return Invalid.errorf("%q ends in a slash, so it stands for a folder and cannot hold data", name)
}

func (b *Bucket) writePlaceholder(ctx context.Context, target Target, data io.Reader) (o Object, err error) {
	n, err := io.Copy(io.Discard, io.LimitReader(data, 1))
	if err != nil {
		return o, err
	}
	if n > 0 {
		return o, refusePlaceholderData(target.Name)
	}
	if err := target.Hashes.verify(newDigest(true).sums()); err != nil {
		return o, err
	}
	err = b.change(ctx, target.Name, func(ctx context.Context, c *change) error {
		at, old, err := c.prepare(ctx, target)
		if err != nil {
			return err
		}
		generation := max(time.Now().UnixMicro(), old.Generation+1)
		o = b.placeholder(target.Name, at.path, time.UnixMicro(generation))
		o.Attrs = target.Attrs
		c.lock.Save(o.row())
		c.isDurable = true
		b.service.changed(b, at.path, 0)
		return nil
	})
	return o, err
}
