package tasklog

import (
	"bytes"
	"io"
	"slices"
)

// maskedTail is how much of a credential's end is hidden. The rest shows what it was.
const maskedTail = 32

// Mask returns a writer that passes everything on at once, with asterisks in place of
// the end of a credential. A credential may be spread over several writes.
func Mask(to io.WriteCloser, credential string) io.WriteCloser {
	if len(credential) <= maskedTail {
		return to
	}
	shown := len(credential) - maskedTail
	return &mask{WriteCloser: to, head: []byte(credential[:shown]), tail: []byte(credential[shown:])}
}

type mask struct {
	io.WriteCloser
	head, tail []byte
	recent     []byte // the last bytes that were written, which may begin a credential
}

func (m *mask) Write(data []byte) (int, error) {
	length := len(m.head) + len(m.tail)
	seam := slices.Concat(m.recent, data[:min(len(data), length)])
	// All output passes through here, so a long write that holds no credential is not copied.
	if len(data) > length && !bytes.Contains(seam, m.head) && !bytes.Contains(data, m.head) {
		m.recent = append(m.recent[:0], data[len(data)-length:]...)
		return m.WriteCloser.Write(data)
	}
	text := slices.Concat(m.recent, data)
	passed := len(m.recent)
	m.recent = append(m.recent[:0], text[max(0, len(text)-length):]...)
	rest := text
	for {
		start := bytes.Index(rest, m.head)
		if start < 0 {
			break
		}
		rest = rest[start+len(m.head):]
		for i := 0; i < min(len(rest), len(m.tail)) && rest[i] == m.tail[i]; i++ {
			rest[i] = '*'
		}
	}
	return m.WriteCloser.Write(text[passed:])
}
