package compress

import (
	"bytes"
	"testing"
)

// Any bytes unpack to no more than they state, and any data that is packed comes back.
func FuzzUnpack(f *testing.F) {
	text := bytes.Repeat([]byte("a line\n"), 100)
	packed, _ := Pack(text)
	f.Add(text)
	f.Add(packed)
	f.Add(bytes.Repeat(packed, 2))
	f.Fuzz(func(t *testing.T, data []byte) {
		if unpacked, err := Unpack(data); err == nil {
			if size, err := Size(data); len(unpacked) > size || size > MaxBytes {
				t.Errorf("got %d bytes of a chunk that states %d, %v", len(unpacked), size, err)
			}
		}
		if packed, ok := Pack(data); ok {
			if unpacked, err := Unpack(packed); !bytes.Equal(unpacked, data) {
				t.Errorf("got %q, %v", unpacked, err)
			}
		}
	})
}
