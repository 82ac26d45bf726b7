package compress

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func text(size int) []byte { return bytes.Repeat([]byte("a line\n"), size/7+1)[:size] }

func TestOnlyWhatShrinksIsPacked(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, data := range [][]byte{nil, text(minBytes - 1), text(MaxBytes + 1), noise} {
		if _, ok := Pack(data); ok {
			t.Errorf("%d bytes were packed", len(data))
		}
	}
	for _, size := range []int{minBytes, 1023, 1024, 70_000, MaxBytes} {
		packed, ok := Pack(text(size))
		stated, _ := Size(packed)
		data, err := Unpack(packed)
		if !ok || stated != size || !bytes.Equal(data, text(size)) {
			t.Errorf("%d bytes are stated as %d and come back as %d: %v", size, stated, len(data), err)
		}
	}
}

func TestUnpackNeverGivesMoreThanTheStatedSize(t *testing.T) {
	encoder, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	small, _ := Pack(text(1000))
	understated := slices.Clone(small)
	understated[6]-- // The upper byte of the size.
	for name, packed := range map[string][]byte{
		"too large":        encoder.EncodeAll(text(MaxBytes+1), nil),
		"several frames":   bytes.Repeat(small, 1000),
		"understated size": understated,
		"cut short":        small[:len(small)-5],
		"plain text":       text(1000),
	} {
		if data, err := Unpack(packed); err == nil {
			t.Errorf("%s: got %d bytes", name, len(data))
		}
	}
}
