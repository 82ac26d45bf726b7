// Package workdir turns the archive that a job names in candor.workdir into its tasks' working folders.
// It fetches the archive, keeps it for later tasks, and unpacks it. It is internal to Candor.
package workdir

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
)

const (
	// maxWindowBytes bounds the memory for unpacking. It is enough for all but zstd's --ultra and --long.
	maxWindowBytes = 8 << 20
	bufferBytes    = 64 << 10

	zstdMagic = "\x28\xb5\x2f\xfd"
	gzipMagic = "\x1f\x8b"
)

// limits bound what an archive may unpack to, however small it is.
type limits struct {
	bytes, streamBytes int64
	entries            int
}

var defaultLimits = limits{bytes: model.MaxWorkdirBytes, streamBytes: model.MaxArchiveBytes, entries: model.MaxWorkdirEntries}

type unpacker struct {
	root     *os.Root
	modified time.Time
	limits   limits
	buffer   []byte

	// folders has those that the unpacker has made. It writes in no others, and so never through a link.
	folders map[string]bool
	entries int
	bytes   int64
}

// unpack fills an empty folder from a tar archive, which may be compressed with zstd or gzip.
// All that it makes belongs to the calling thread's user, and has the same time.
func unpack(ctx context.Context, archive io.Reader, root *os.Root, modified time.Time, limits limits) error {
	stream, err := decompress(archive)
	if err != nil {
		return errDamaged(err)
	}
	defer stream.Close()
	u := &unpacker{root: root, modified: modified, limits: limits, buffer: make([]byte, bufferBytes), folders: map[string]bool{}}
	guarded := &guardedReader{ctx: ctx, reader: stream, limit: limits.streamBytes}
	reader := tar.NewReader(guarded)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) { // add has better words for that.
			return guarded.explain(err)
		}
		if err := u.add(header, reader); err != nil {
			return guarded.explain(err)
		}
	}
	// The checksum of a compressed stream is at its very end.
	if _, err := io.Copy(io.Discard, guarded); err != nil {
		return err
	}
	for folder := range u.folders {
		if err := root.Chtimes(folder, modified, modified); err != nil {
			return err
		}
	}
	return nil
}

func decompress(archive io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(archive, bufferBytes)
	start, err := buffered.Peek(len(zstdMagic))
	switch {
	case err != nil:
		return nil, err
	case string(start) == zstdMagic:
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case strings.HasPrefix(string(start), gzipMagic):
		return gzip.NewReader(buffered)
	}
	return io.NopCloser(buffered), nil
}

func errDamaged(err error) error {
	return fmt.Errorf("it is damaged, or is not a tar, tar.gz or tar.zst archive (%w)", err)
}

// guardedReader ends a decompressed stream at a limit, or when its context ends.
type guardedReader struct {
	ctx         context.Context
	reader      io.Reader
	limit, read int64
	failure     error
}

func (r *guardedReader) Read(buffer []byte) (int, error) {
	n, err := r.reader.Read(buffer)
	r.read += int64(n)
	switch {
	case r.ctx.Err() != nil:
		r.failure = context.Cause(r.ctx)
	case r.read > r.limit:
		r.failure = fmt.Errorf("it is larger than the limit of %s", model.FormatBytes(r.limit))
	case errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		r.failure = errors.New("it takes too much memory to unpack; compress it without zstd's --ultra and --long")
	case err != nil && err != io.EOF:
		r.failure = errDamaged(err)
	default:
		return n, err
	}
	return 0, r.failure
}

// explain puts an error of the archive's reader into words.
func (r *guardedReader) explain(err error) error {
	switch {
	case r.failure != nil:
		return r.failure
	case errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF):
		return errDamaged(err)
	}
	return err
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader { // `git archive` notes the commit in one.
		return u.count()
	}
	name, err := localName(header.Name)
	if err != nil {
		return err
	}
	mode := fs.FileMode(header.Mode).Perm() // This drops the bits for setuid and setgid.
	if header.Typeflag == tar.TypeDir {
		return u.addFolder(name, mode)
	}
	if err := u.makeFolders(path.Dir(name)); err != nil {
		return err
	}
	if err := u.count(); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse:
		err = u.addFile(name, mode, header.Size, content)
	case tar.TypeSymlink:
		err = u.addLink(name, header.Linkname)
	case tar.TypeLink:
		err = u.addHardLink(name, header.Linkname)
	default:
		return fmt.Errorf("%q is not a file, a folder or a link", name)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("it holds %q twice", name)
	}
	return err
}

// localName cleans a name, and refuses one that could lead out of the folder.
func localName(name string) (string, error) {
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fmt.Errorf("the path %.200q leads out of the folder", name)
	}
	name = path.Clean(name)
	if len(name) > model.MaxWorkdirPathBytes {
		return "", fmt.Errorf("the path that begins with %.100q is longer than the limit of %d bytes", name, model.MaxWorkdirPathBytes)
	}
	return strings.Clone(name), nil // The original may be part of a header of a megabyte.
}

func (u *unpacker) count() error {
	u.entries++
	if u.entries > u.limits.entries {
		return fmt.Errorf("it holds more than the limit of %d files and folders", u.limits.entries)
	}
	return nil
}

func (u *unpacker) addFolder(name string, mode fs.FileMode) error {
	if name == "." { // The task's folder keeps its own mode.
		return nil
	}
	if err := u.makeFolders(name); err != nil {
		return err
	}
	return u.root.Chmod(name, mode|0o700)
}

// makeFolders makes a folder and those above it, which an archive need not list.
func (u *unpacker) makeFolders(name string) error {
	if name == "." || u.folders[name] {
		return nil
	}
	if err := u.makeFolders(path.Dir(name)); err != nil {
		return err
	}
	if err := u.count(); err != nil {
		return err
	}
	err := u.root.Mkdir(name, 0o755)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("it uses %q as a folder, and also as a file or a link", name)
	}
	u.folders[name] = true
	return err
}

func (u *unpacker) addFile(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if size > u.limits.bytes-u.bytes {
		return fmt.Errorf("its files are larger than the limit of %s", model.FormatBytes(u.limits.bytes))
	}
	u.bytes += size
	file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer) // A file's ReadFrom would make a buffer of its own.
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return u.root.Chtimes(name, u.modified, u.modified)
}

// addLink takes any target. Only the task follows the link, with its own rights and in its own view of the node.
func (u *unpacker) addLink(name, target string) error {
	if err := u.root.Symlink(target, name); err != nil {
		return err
	}
	folder, err := u.root.Open(path.Dir(name))
	if err != nil {
		return err
	}
	defer folder.Close()
	modified := unix.NsecToTimespec(u.modified.UnixNano())
	return unix.UtimesNanoAt(int(folder.Fd()), path.Base(name), []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (u *unpacker) addHardLink(name, target string) error {
	target, err := localName(target)
	if err != nil {
		return err
	}
	if folder := path.Dir(target); folder != "." && !u.folders[folder] {
		return fmt.Errorf("the hard link %q leads to no file of the archive", name)
	}
	return u.root.Link(target, name)
}
