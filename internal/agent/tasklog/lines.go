package tasklog

import "bytes"

// maxLine is the length at which a line that has not ended counts as ended.
const maxLine = 64 << 10

// lineBuffer joins the pieces of a stream into whole lines.
type lineBuffer struct{ partial []byte }

// write calls consume with runs of whole lines, the last of which may lack its
// newline if it is too long.
func (b *lineBuffer) write(data []byte, consume func(lines []byte)) {
	if len(b.partial) > 0 {
		end := bytes.IndexByte(data, '\n') + 1
		if end > 0 {
			b.partial = append(b.partial, data[:end]...)
			data = data[end:]
			b.flush(consume)
		}
	}
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		consume(data[:end])
		data = data[end:]
	}
	b.partial = append(b.partial, data...)
	if len(b.partial) >= maxLine {
		b.flush(consume)
	}
}

func (b *lineBuffer) flush(consume func(lines []byte)) {
	if len(b.partial) > 0 {
		consume(b.partial)
		b.partial = b.partial[:0]
	}
}
