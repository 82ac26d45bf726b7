package buckets

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// checkpointBytes is the most of a long request that has to be sent again after the server is killed.
	checkpointBytes = 128 << 20
	// queryTimeout is how long a question for the state waits, so that a request that has just broken off can store what it got.
	queryTimeout = 2 * time.Second
)

// Chunk is one request of a resumable upload. It may overlap what was received before.
type Chunk struct {
	Offset int64
	// Length is that of Data, and Total that of the object. Each may be UnknownSize.
	Length, Total int64
	// Last says that the object ends where Data does.
	Last bool
	// Data is nil in a request that only asks for the state, or tells the total.
	Data io.Reader
	// Hashes are those of the whole object. They are checked if this chunk finishes it.
	Hashes Hashes
}

// Append adds a chunk to a resumable upload, and finishes that once all of it has arrived.
func (s *Service) Append(ctx context.Context, id string, chunk Chunk) (Upload, error) {
	current, err := s.loadSession(ctx, keyOf(id))
	if err != nil || current.result != nil {
		return current.status(), err
	}
	b, err := s.Bucket(current.row.Bucket, current.request.Parts)
	if err != nil {
		return current.status(), err
	}
	a := &appender{Bucket: b, session: current}
	err = b.refusal(current.request.Target.Name, a.run(ctx, chunk))
	return a.status(), err
}

// appender is one request's work on a session. It holds a lock on the session's file, which also binds other servers.
type appender struct {
	*Bucket
	session
	upload *staged
}

func (a *appender) run(ctx context.Context, chunk Chunk) error {
	isQuery := chunk.Data == nil && max(chunk.Total, a.request.Size) != a.row.Received
	timeout := lockTimeout
	if isQuery {
		timeout = queryTimeout
	}
	err := a.open(ctx, timeout)
	if a.upload != nil {
		defer a.upload.close()
	}
	if isQuery && errors.Is(err, errOvertaken) {
		return nil
	}
	if isGone(err) {
		return a.recoverResult(ctx)
	}
	if err != nil || a.result != nil {
		return err
	}
	err = a.apply(ctx, chunk)
	if endsSession(err) {
		a.upload.discard()
		_ = a.service.store.DeleteUpload(context.WithoutCancel(ctx), a.row.Key) // Otherwise it expires.
	}
	return err
}

// endsSession picks the refusals after which clients give up. The session's data would otherwise take room for a week.
func endsSession(err error) bool {
	final := []error{BadHash, PreconditionFailed, NotModified, Conflict, OverQuota, DiskFull, unix.ENOSPC, unix.EDQUOT}
	return slices.ContainsFunc(final, func(reason error) bool { return errors.Is(err, reason) })
}

func (a *appender) apply(ctx context.Context, chunk Chunk) error {
	total, err := a.checkChunk(chunk)
	if err != nil {
		return err
	}
	at, err := a.locate(a.request.Target.Name, keepLink)
	if err != nil {
		return err
	}
	room := a.claimFor(a.request.Target.Name, at)
	at.close()
	room.session = a.row.Key
	defer room.release()
	if chunk.Data != nil {
		end, err := a.receive(ctx, chunk, total, room)
		if err != nil {
			return err
		}
		if chunk.Last && total == UnknownSize {
			total = end
		}
	}
	if a.row.Received != total {
		return nil
	}
	return a.finish(ctx, chunk.Hashes, room)
}

// open locks the session's file, and reads the session as the last holder has left it.
func (a *appender) open(ctx context.Context, timeout time.Duration) (err error) {
	a.upload, err = a.openStaging(string(a.request.Folder))
	if err != nil {
		return err
	}
	a.upload.name = sessionPrefix + a.row.Key
	a.upload.file, _, err = a.upload.staging.openRegular(a.upload.name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	if err := lockFile(ctx, a.upload.file, timeout); err != nil {
		return err
	}
	if err := a.reload(ctx); err != nil {
		return err
	}
	if a.result != nil {
		return nil
	}
	stat, err := a.upload.staging.lstat(a.upload.name)
	if err != nil {
		return err
	}
	opened, err := statOf(a.upload.file)
	if err != nil {
		return err
	}
	isIntact := idOf(&stat) == idOf(&opened) && opened.Ino == a.request.Inode && opened.Size >= a.row.Received
	if !isIntact {
		return unix.ENOENT
	}
	return nil
}

// reload reads the session again, since another request may have changed it.
func (a *appender) reload(ctx context.Context) error {
	now, err := a.service.loadSession(ctx, a.row.Key)
	if err != nil {
		return err
	}
	a.session = now
	return nil
}

// recoverResult handles a session whose file is gone. It may have become the object just before a server was killed.
func (a *appender) recoverResult(ctx context.Context) error {
	if err := a.reload(ctx); err != nil {
		return err
	}
	if a.result != nil {
		return nil
	}
	sums, err := a.progress.resume()
	if err != nil {
		return err
	}
	o, err := a.lookUp(ctx, a.service.store, a.request.Target.Name)
	if err != nil {
		return err
	}
	isOurs := o.stamp.inode == int64(a.request.Inode) && o.Size == a.row.Received && o.earlierCRC32C != nil && *o.earlierCRC32C == sums.crc
	if !isOurs {
		return NoUpload.errorf("the data of the resumable upload are gone from the bucket's folder, or this server does not share that folder; start it again")
	}
	o = a.withHashes(o, sums.sums())
	a.result = &o
	return afterEffect(a.service.saveSession(ctx, a.session))
}

// checkChunk returns the object's size, if that is known.
func (a *appender) checkChunk(chunk Chunk) (total int64, err error) {
	total = max(chunk.Total, a.request.Size)
	end := chunk.Offset + max(chunk.Length, 0)
	switch {
	case min(chunk.Total, chunk.Length) < UnknownSize || chunk.Offset < 0 || max(total, chunk.Offset, chunk.Length, end) > MaxObjectBytes:
		return 0, refuseSize()
	case chunk.Total != UnknownSize && a.request.Size != UnknownSize && chunk.Total != a.request.Size:
		return 0, Invalid.errorf("the upload was started for %d bytes, and not for %d", a.request.Size, chunk.Total)
	case total != UnknownSize && total < a.row.Received:
		return 0, Invalid.errorf("the object cannot have %d bytes, since %d have been received", total, a.row.Received)
	case chunk.Data == nil:
		return total, nil
	case chunk.Offset > a.row.Received:
		return 0, Invalid.errorf("the chunk begins at byte %d, but only %d have been received", chunk.Offset, a.row.Received)
	case total != UnknownSize && end > total:
		return 0, Invalid.errorf("the chunk ends at byte %d, beyond the object's %d", end, total)
	}
	return total, nil
}

// receive stores the new part of a chunk, and returns where the chunk ends.
func (a *appender) receive(ctx context.Context, chunk Chunk, total int64, room *claim) (end int64, err error) {
	if total > a.row.Received {
		if err := room.admit(ctx, a.upload.file, a.row.Received, total); err != nil {
			return 0, err
		}
	}
	if err := a.upload.file.Truncate(a.row.Received); err != nil {
		return 0, err
	}
	limit := int64(MaxObjectBytes)
	switch {
	case isPlaceholder(a.request.Target.Name):
		limit = 0
	case chunk.Length != UnknownSize:
		limit = chunk.Offset + chunk.Length
	case total != UnknownSize:
		limit = total
	}
	data := &yieldingReader{ctx: ctx, from: chunk.Data, file: a.upload.file}
	skipped, err := io.Copy(io.Discard, io.LimitReader(data, min(a.row.Received, limit)-chunk.Offset))
	if err != nil {
		return 0, err
	}
	end = chunk.Offset + skipped
	if end == a.row.Received {
		err = a.store(ctx, data, limit, &fileWriter{ctx: ctx, file: a.upload.file, claim: room, size: end, flushed: end, end: total})
		end = a.row.Received
	}
	if err != nil {
		return 0, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(data, 1))
	switch {
	case err != nil:
		return 0, err
	case extra > 0 && isPlaceholder(a.request.Target.Name):
		return 0, refusePlaceholderData(a.request.Target.Name)
	case extra > 0 || chunk.Length != UnknownSize && end != chunk.Offset+chunk.Length:
		return 0, Invalid.errorf("the chunk does not have the length that was announced")
	case chunk.Last && (end < a.row.Received || total != UnknownSize && end != total):
		return 0, Invalid.errorf("the last chunk ends at byte %d, which is not the end of the object", end)
	}
	return end, nil
}

// store appends data up to a size. What has arrived is kept even if the rest does not.
func (a *appender) store(ctx context.Context, data *yieldingReader, limit int64, to *fileWriter) error {
	sums, err := a.progress.resume()
	if err != nil {
		return err
	}
	for {
		copied, copyErr := sums.copy(ctx, to, io.LimitReader(data, min(limit-a.row.Received, checkpointBytes)))
		if copied == 0 || data.isOvertaken {
			return copyErr
		}
		next := a.session
		next.row.Received += copied
		next.progress, err = sums.state()
		if err := errors.Join(err, a.upload.file.Sync()); err != nil {
			return err
		}
		if err := a.service.saveSession(ctx, next); err != nil {
			return err
		}
		a.session = next
		if copyErr != nil || copied < checkpointBytes {
			return copyErr
		}
	}
}

func (a *appender) finish(ctx context.Context, given Hashes, room *claim) error {
	o, err := a.publishFile(ctx, given, room)
	if err != nil {
		return err
	}
	a.result = &o
	defer a.upload.discard()
	return afterEffect(a.service.saveSession(ctx, a.session))
}

func (a *appender) publishFile(ctx context.Context, given Hashes, room *claim) (Object, error) {
	sums, err := a.progress.resume()
	if err != nil {
		return Object{}, err
	}
	if err := given.verify(sums.sums()); err != nil {
		return Object{}, err
	}
	if isPlaceholder(a.request.Target.Name) {
		return a.writePlaceholder(ctx, a.request.Target, strings.NewReader(""))
	}
	if err := a.upload.file.Truncate(a.row.Received); err != nil {
		return Object{}, err
	}
	return a.publish(ctx, a.request.Target, a.upload, room, sums.sums(), a.request.Components)
}
