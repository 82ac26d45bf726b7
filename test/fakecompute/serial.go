package fakecompute

import (
	"strings"
	"sync"
)

const serialBufferBytes = 1 << 20

// serialPort keeps the last megabyte that a VM wrote.
type serialPort struct {
	mu      sync.Mutex
	tail    []byte
	written int64
}

func (p *serialPort) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tail = append(p.tail, data...)
	p.tail = p.tail[max(0, len(p.tail)-serialBufferBytes):]
	p.written += int64(len(data))
	return len(data), nil
}

// read returns the output from a position on. A negative position counts from the end.
func (p *serialPort) read(from int64) (text string, start, next int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if from < 0 {
		from += p.written
	}
	oldest := p.written - int64(len(p.tail))
	start = min(max(from, oldest), p.written)
	return strings.ToValidUTF8(string(p.tail[start-oldest:]), "\uFFFD"), start, p.written
}
