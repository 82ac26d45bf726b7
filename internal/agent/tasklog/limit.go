package tasklog

import (
	"math"

	"github.com/candor-batch/candor/internal/model"
)

const (
	maxTailBytes = 4 << 20
	// maxTailChunks bounds the bookkeeping for streams that take turns byte by byte.
	maxTailChunks = 1 << 15
	// smallChunk is the size up to which the tail's neighbours are joined.
	smallChunk = 32 << 10
)

// limiter passes a log on at once up to its limit. Of what follows it keeps the end,
// until that is known to be the end. The agent's own lines are neither counted nor cut.
type limiter struct {
	emit     func(model.LogChunk)
	maxBytes int64
	headRoom int64
	tailRoom int64
	tail     []model.LogChunk
	cut      int64
	isFull   bool // the limit has been passed, and the log says so
}

func newLimiter(maxBytes int64, emit func(model.LogChunk)) limiter {
	if maxBytes <= 0 {
		maxBytes = math.MaxInt64
	}
	return limiter{emit: emit, maxBytes: maxBytes, headRoom: maxBytes, tailRoom: min(maxTailBytes, maxBytes/2)}
}

func isOutput(chunk model.LogChunk) bool {
	return chunk.Stream == model.Stdout || chunk.Stream == model.Stderr
}

func (l *limiter) add(chunk model.LogChunk) {
	if !isOutput(chunk) {
		if len(l.tail) == 0 {
			l.emit(chunk)
		} else {
			l.tail = append(l.tail, chunk)
		}
		return
	}
	if n := min(l.headRoom, int64(len(chunk.Data))); n > 0 {
		head := chunk
		head.Data, chunk.Data = chunk.Data[:n:n], chunk.Data[n:]
		l.headRoom -= n
		l.emit(head)
	}
	if len(chunk.Data) == 0 {
		return
	}
	if !l.isFull {
		l.isFull = true
		l.emit(noticeChunk(chunk.Runnable, "the log has reached its limit of %d bytes; of the further output, the last %d bytes follow when the task ends", l.maxBytes, l.tailRoom))
	}
	l.tailRoom -= int64(len(chunk.Data))
	if last := len(l.tail) - 1; last >= 0 && canJoin(l.tail[last], chunk) {
		l.tail[last].Data = append(l.tail[last].Data, chunk.Data...)
	} else {
		l.tail = append(l.tail, chunk)
	}
	for l.tailRoom < 0 || len(l.tail) > maxTailChunks {
		l.dropOldest()
	}
}

func canJoin(a, b model.LogChunk) bool {
	return sameSource(a, b) && len(a.Data)+len(b.Data) <= smallChunk
}

func (l *limiter) dropOldest() {
	oldest := &l.tail[0]
	if isOutput(*oldest) {
		n := int64(len(oldest.Data))
		if l.tailRoom < 0 {
			n = min(n, -l.tailRoom)
		}
		l.cut += n
		l.tailRoom += n
		oldest.Data = oldest.Data[n:]
		if len(oldest.Data) > 0 {
			return
		}
	} else {
		l.emit(*oldest)
	}
	*oldest = model.LogChunk{}
	l.tail = l.tail[1:]
}

func (l *limiter) close() {
	if l.cut > 0 {
		runnable := 0
		if len(l.tail) > 0 {
			runnable = l.tail[0].Runnable
		}
		l.emit(noticeChunk(runnable, "%d bytes of output were cut here, past the limit of %d bytes", l.cut, l.maxBytes))
	}
	for _, chunk := range l.tail {
		l.emit(chunk)
	}
	l.tail = nil
	l.cut = 0
}
