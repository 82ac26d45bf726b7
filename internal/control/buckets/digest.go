package buckets

import (
	"context"
	"crypto/md5"
	"encoding"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"sync"
)

// One transfer has at most blocksInFlight blocks in memory.
const (
	bufferBytes    = 256 << 10
	blocksInFlight = 8
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	blocks     = sync.Pool{New: func() any { return new([bufferBytes]byte) }}
)

// digest computes an object's hashes.
type digest struct {
	crc uint32
	md5 hash.Hash // nil for a composite object
}

func newDigest(withMD5 bool) *digest {
	if !withMD5 {
		return &digest{}
	}
	return &digest{md5: md5.New()}
}

func (d *digest) sums() Hashes {
	hashes := Hashes{CRC32C: new(d.crc)}
	if d.md5 != nil {
		hashes.MD5 = d.md5.Sum(nil)
	}
	return hashes
}

// digestState lets a later request go on with a digest.
type digestState struct {
	CRC32C uint32 `json:"crc32c"`
	MD5    []byte `json:"md5"`
}

func (d *digest) state() (digestState, error) {
	state, err := d.md5.(encoding.BinaryMarshaler).MarshalBinary()
	return digestState{CRC32C: d.crc, MD5: state}, err
}

func (s digestState) resume() (*digest, error) {
	d := newDigest(true)
	if s.MD5 == nil {
		return d, nil
	}
	d.crc = s.CRC32C
	return d, d.md5.(encoding.BinaryUnmarshaler).UnmarshalBinary(s.MD5)
}

// copy copies until EOF. Even after an error, the digest covers just the bytes that it counts.
// MD5 is the slowest step, so it runs beside the reading and writing.
func (d *digest) copy(ctx context.Context, to io.Writer, from io.Reader) (copied int64, err error) {
	written := make(chan []byte, blocksInFlight-2)
	var hasher sync.WaitGroup
	hasher.Go(func() {
		for block := range written {
			if d.md5 != nil {
				d.md5.Write(block)
			}
			blocks.Put((*[bufferBytes]byte)(block[:bufferBytes]))
		}
	})
	defer hasher.Wait()
	defer close(written)
	for ctx.Err() == nil {
		block, readErr := readBlock(from)
		if errors.Is(readErr, errOvertaken) { // The file is no longer this request's to write to.
			return copied, readErr
		}
		if len(block) > 0 {
			if _, err := to.Write(block); err != nil {
				return copied, err
			}
		}
		d.crc = crc32.Update(d.crc, castagnoli, block)
		copied += int64(len(block))
		written <- block
		if readErr == io.EOF { //nolint:errorlint // An error that wraps EOF is that of a broken body.
			return copied, nil
		}
		if readErr != nil {
			return copied, readErr
		}
	}
	return copied, ctx.Err()
}

// readBlock differs from io.ReadFull in that it tells the end of the data from a body that was cut off.
func readBlock(from io.Reader) (block []byte, err error) {
	buffer := blocks.Get().(*[bufferBytes]byte)
	filled := 0
	for filled < bufferBytes && err == nil {
		var n int
		n, err = from.Read(buffer[filled:])
		filled += n
	}
	return buffer[:filled], err
}
