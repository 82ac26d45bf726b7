package spool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Queue is the reports of one attempt. They form one run of bytes: the first
// onDisk in the file, and in overflow whatever the disk has refused since.
type Queue struct {
	spool  *Spool
	header header
	seq    int
	ended  bool

	file     *handle // nil until the attempt starts
	onDisk   int64
	overflow []byte

	acked, sent int64     // offsets
	due         time.Time // when to send what is unsent
	served      uint64    // the last batch that took from it

	unackedLogs []logRecord
	ackedLog    int // the Seq of the last chunk of log that the server has acknowledged
	dropped     int // bytes of log that there was no room for
}

// logRecord is where in a Queue a chunk of log ends.
type logRecord struct {
	seq int
	end int64
}

func (q *Queue) size() int64    { return q.onDisk + int64(len(q.overflow)) }
func (q *Queue) backlog() int64 { return q.size() - q.sent }

// isBulk reports whether the queue has so much to send that other queues go first.
func (q *Queue) isBulk() bool { return q.backlog() > smallBacklog }

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Append numbers a report and keeps it until it is acknowledged. It cannot fail:
// what the disk refuses stays in memory. Once that is too much, a task's output
// waits for the server.
func (q *Queue) Append(report agentproto.Report) {
	q.add(report, report.Ended != nil || report.Barrier != nil || report.Image != nil)
}

// Start reports that the attempt begins. It fails unless that is on disk, because the
// server runs an attempt again if the next agent has no record of it.
func (q *Queue) Start() error {
	q.Append(agentproto.Report{Started: true})
	s := q.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	file, err := s.emptyFile()
	if err != nil {
		return err
	}
	if err := file.writeAt(q.overflow, 0); err != nil {
		s.discard(file)
		return err
	}
	s.overflow -= len(q.overflow)
	q.file = file
	q.onDisk = int64(len(q.overflow))
	q.overflow = nil
	return nil
}

// AppendBatched is Append for an end that nobody waits for.
func (q *Queue) AppendBatched(report agentproto.Report) { q.add(report, false) }

// isOverflowing reports whether the queue holds so much in memory that its task's output must wait.
func (q *Queue) isOverflowing() bool {
	return len(q.overflow) > maxOverflowEach && q.spool.overflow > maxOverflow
}

func (q *Queue) add(report agentproto.Report, urgent bool) {
	s := q.spool
	chunk := report.Log
	report.Pack() // This is slow, so it comes before the lock.
	s.mu.Lock()
	defer s.mu.Unlock()
	for chunk != nil && q.isOverflowing() && !s.closed {
		if s.abandoned {
			q.dropped += len(chunk.Data)
			return
		}
		s.drained.Wait()
	}
	if s.closed || q.ended {
		return
	}
	if q.dropped > 0 {
		notice := model.NewNotice(fmt.Sprintf("%d bytes of output are missing here: the node's disk was full, and its agent had to stop", q.dropped))
		q.dropped = 0
		q.record(agentproto.Report{Log: notice}, false)
	}
	q.record(report, urgent)
}

// record appends a report. The caller holds the spool's lock.
func (q *Queue) record(report agentproto.Report, urgent bool) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()

	now := time.Now()
	q.seq++
	report.Attempt = q.header.attempt()
	report.Seq = q.seq
	report.Time = now.UTC()
	if q.size() == 0 {
		buffer.Write(q.header.encode())
	}
	if err := encodeRecord(buffer, &report); err != nil {
		panic(fmt.Sprintf("encode a report: %v", err)) // It holds only plain values.
	}
	if q.backlog() <= 0 {
		q.due = now.Add(holdBack)
	}
	q.write(buffer.Bytes())
	if report.Log != nil {
		q.unackedLogs = append(q.unackedLogs, logRecord{seq: q.seq, end: q.size()})
	}
	q.ended = report.Ended != nil
	if urgent || q.backlog() >= agentproto.MaxChunkBytes {
		q.due = now
	}
	q.spool.wakeAt(q.due, now)
}

// ack notes that the server has all reports up to an offset.
func (q *Queue) ack(offset int64) {
	q.acked = offset
	for len(q.unackedLogs) > 0 && q.unackedLogs[0].end <= offset {
		q.ackedLog = q.unackedLogs[0].seq
		q.unackedLogs = q.unackedLogs[1:]
	}
}

func (q *Queue) write(data []byte) {
	if q.file != nil && len(q.overflow) == 0 {
		if err := q.file.writeAt(data, q.onDisk); err == nil {
			q.onDisk += int64(len(data))
			return
		}
	}
	q.overflow = append(q.overflow, data...)
	q.spool.overflow += len(data)
}

// take returns the unsent reports that fit in limit bytes, but at least one, and the bytes taken.
func (q *Queue) take(limit int64) ([]json.RawMessage, int64, error) {
	data, err := q.unsent(max(limit, recordPrefix))
	if err != nil {
		return nil, 0, err
	}
	if first := recordSize(data); first > len(data) {
		data, err = q.unsent(int64(first))
		if err != nil {
			return nil, 0, err
		}
	}
	reports, taken := splitRecords(data)
	q.sent += int64(taken)
	return reports, int64(taken), nil
}

// unsent reads up to limit bytes of the backlog.
func (q *Queue) unsent(limit int64) ([]byte, error) {
	data := make([]byte, min(limit, q.backlog()))
	fromDisk := min(max(q.onDisk-q.sent, 0), int64(len(data)))
	if fromDisk > 0 {
		if err := q.file.readAt(data[:fromDisk], q.sent); err != nil {
			return nil, fmt.Errorf("read the spool: %w", err)
		}
	}
	copy(data[fromDisk:], q.overflow[max(q.sent-q.onDisk, 0):])
	return data, nil
}

// compactAbove is the size from which a running attempt's file is emptied when
// the server has caught up.
const compactAbove = 1 << 20

// compact drops all reports, which must have been acknowledged, and gives the
// disk another try.
func (q *Queue) compact() {
	if q.onDisk < compactAbove && len(q.overflow) == 0 {
		return
	}
	q.header.Acked = int64(q.seq)
	q.spool.overflow -= len(q.overflow)
	q.onDisk = 0
	q.overflow = nil
	q.acked, q.sent = headerSize, headerSize
	// The header goes first, so that no crash between the two forgets the count.
	q.write(q.header.encode())
	if q.file != nil {
		_ = q.file.truncate(q.onDisk) // At worst, acknowledged reports are sent again.
	}
}
