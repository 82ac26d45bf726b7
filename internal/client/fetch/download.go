package fetch

import (
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"

	"github.com/candor-batch/candor/internal/model"
)

// maxBreaks is how often in a row a download may break off before it has brought a byte.
const maxBreaks = 3

var errDamaged = errors.New("what arrived does not have the size and hashes that the server has listed")

// download writes an output to a new file in a folder, and returns that file's name. old is what it will replace, or nil.
func (t *Target) download(ctx context.Context, output model.TaskOutput, folder string, old fs.FileInfo) (string, error) {
	mode := fs.FileMode(0o666)
	if old != nil && old.Mode().IsRegular() { // A private file stays private.
		mode = old.Mode().Perm() & 0o666
	}
	if output.Executable {
		mode = executable(mode)
	}
	name := path.Join(folder, ".candor-"+rand.Text()[:12]+".part")
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return "", err
	}
	err = t.receive(ctx, output, file)
	if err == nil && (t.options.Durable || old != nil) {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, t.root.Remove(name))
	}
	return name, nil
}

// receive copies an output and checks it. After a broken connection it goes on where it was.
func (t *Target) receive(ctx context.Context, output model.TaskOutput, to io.Writer) error {
	sum := t.newDigest(ctx)
	breaks := 0
	for sum.size < output.Size {
		offset := sum.size
		body, err := t.options.Source(ctx, output, offset)
		if err != nil {
			return err
		}
		source := &watchedReader{reader: io.LimitReader(body, output.Size-offset)}
		err = copyPooled(io.MultiWriter(to, sum), source)
		_ = body.Close()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err != nil && !source.hasFailed:
			return err
		case err == nil && sum.size < output.Size:
			return errDamaged
		case sum.size > offset:
			breaks = 0
		case breaks == maxBreaks:
			return fmt.Errorf("the download keeps breaking off: %w", err)
		default:
			breaks++
		}
	}
	if !sum.matches(output) {
		return errDamaged
	}
	return nil
}

// watchedReader tells a copy's failure to read from a failure to write.
type watchedReader struct {
	reader    io.Reader
	hasFailed bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	r.hasFailed = err != nil && !errors.Is(err, io.EOF)
	return n, err
}

type copyBuffer [128 << 10]byte

// buffers keeps thousands of small files from each leaving a buffer to the garbage collector.
var buffers = sync.Pool{New: func() any { return new(copyBuffer) }}

func copyPooled(to io.Writer, from io.Reader) error {
	buffer := buffers.Get().(*copyBuffer)
	defer buffers.Put(buffer)
	// The wrapper hides a file's WriteTo, which would make a buffer of its own.
	_, err := io.CopyBuffer(to, struct{ io.Reader }{from}, buffer[:])
	return err
}

// digest hashes what is written to it, and counts that as progress.
type digest struct {
	ctx      context.Context // It ends the reading of a large local file.
	progress func(int64)
	crc, md5 hash.Hash
	size     int64
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (t *Target) newDigest(ctx context.Context) *digest {
	return &digest{ctx: ctx, progress: t.options.Progress, crc: crc32.New(castagnoli), md5: md5.New()}
}

func (d *digest) Write(p []byte) (int, error) {
	d.crc.Write(p)
	d.md5.Write(p)
	d.size += int64(len(p))
	d.progress(int64(len(p)))
	return len(p), context.Cause(d.ctx)
}

func (d *digest) matches(output model.TaskOutput) bool {
	hasMD5 := output.MD5 == "" || output.MD5 == hex.EncodeToString(d.md5.Sum(nil))
	return d.size == output.Size && output.CRC32C == hex.EncodeToString(d.crc.Sum(nil)) && hasMD5
}
