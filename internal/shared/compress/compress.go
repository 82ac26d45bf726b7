// Package compress packs chunks of logs and samples with zstd. Each chunk is packed by
// itself, so that it can be read by itself. It is internal to Candor.
package compress

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/klauspost/compress/zstd"
)

const (
	// MaxBytes is the most that a packed chunk may hold.
	MaxBytes = 256 << 10
	// minBytes is the size below which packing saves too little to pay for itself.
	minBytes = 256
	// maxEncoders bounds the memory for packing. Each encoder takes about 1 MiB.
	maxEncoders = 4
)

// The pools let the garbage collector take their coders from an idle program.
// The constructors fail only on invalid options.
var (
	encoders = sync.Pool{New: func() any {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(MaxBytes), zstd.WithSingleSegment(true), zstd.WithLowerEncoderMem(true))
		return encoder
	}}
	decoders = sync.Pool{New: func() any {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBytes), zstd.WithDecodeAllCapLimit(true))
		return decoder
	}}
)

// encoding has a slot for each call of Pack that is under way. One core is left
// free, because other goroutines would otherwise wait 10 ms at a time for their turn.
var encoding = make(chan struct{}, max(1, min(runtime.GOMAXPROCS(0)-1, maxEncoders)))

// Pack compresses data. It reports false if the data is better kept as it is.
func Pack(data []byte) (packed []byte, ok bool) {
	if len(data) < minBytes || len(data) > MaxBytes {
		return nil, false
	}
	encoding <- struct{}{}
	defer func() { <-encoding }()
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	packed = encoder.EncodeAll(data, make([]byte, 0, len(data)/3))
	return packed, len(packed) < len(data)
}

// Size is how many bytes a packed chunk says that it holds. It reads only the header.
// Unpack never returns more, whatever the rest of the chunk is.
func Size(packed []byte) (int, error) {
	var header zstd.Header
	if err := header.Decode(packed); err != nil {
		return 0, err
	}
	if !header.HasFCS || header.FrameContentSize == 0 {
		return 0, errors.New("the chunk does not state its size")
	}
	if header.FrameContentSize > MaxBytes {
		return 0, fmt.Errorf("the chunk holds %d bytes, and the limit is %d", header.FrameContentSize, MaxBytes)
	}
	return int(header.FrameContentSize), nil
}

// Unpack undoes Pack. It is safe on any input.
func Unpack(packed []byte) ([]byte, error) {
	size, err := Size(packed)
	if err != nil {
		return nil, err
	}
	decoder := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(decoder)
	return decoder.DecodeAll(packed, make([]byte, 0, size))
}
