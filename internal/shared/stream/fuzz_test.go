package stream

import (
	"bytes"
	"errors"
	"io"
	"testing"
)

// Frames that are received, and sent again, are the very bytes that were read. Only the end of a frame is a clean end.
func FuzzFrames(f *testing.F) {
	f.Add([]byte("\x0a\x00\x00\x00\x00\x04\x00\x00\x00\x02hi\x06\x00\x00\x00\x00"))
	f.Add([]byte("\x04\x00\x00\x00\x09x"))
	f.Add([]byte("\x04\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		var in, out recording
		in.Write(sent)
		receiver := NewConn(&in)
		sender := NewConn(&out)
		for {
			kind, payload, err := receiver.receiveAny()
			if err != nil {
				if errors.Is(err, io.EOF) != (out.Len() == len(sent)) {
					t.Errorf("got %v after frames of %d bytes", err, out.Len())
				}
				return
			}
			if err := sender.Send(kind, payload); err != nil {
				t.Fatal(err)
			}
			if read := sent[:len(sent)-in.Len()]; !bytes.Equal(out.Bytes(), read) {
				t.Fatalf("%q was read as %q", read, out.Bytes())
			}
		}
	})
}
