// Package spool keeps an agent's reports on disk until the server has
// acknowledged them. It is internal to Candor.
//
// Nothing is synced: the spool outlives the agent, not the machine, whose tasks
// are lost with it anyway.
package spool

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

const (
	// holdBack is how long a report waits for others to share its frame, unless it is
	// urgent. All reports of a short task then cost the server one write.
	holdBack = 50 * time.Millisecond

	// With a full disk, output waits once memory holds this much in all, and this
	// much of the attempt's own.
	maxOverflow     = 4 << 20
	maxOverflowEach = 16 << 10

	// smallBacklog is the most that an attempt may have to send and still go
	// ahead of bulk output.
	smallBacklog = 32 << 10
)

// Spool is the Queues of all attempts that the agent holds.
type Spool struct {
	dir, bootID string
	ready       chan struct{}

	mu        sync.Mutex
	drained   *sync.Cond // overflow has shrunk, or the spool has closed
	queues    map[model.AttemptID]*Queue
	spare     []*handle
	openFiles int
	overflow  int
	batches   uint64
	timer     *time.Timer
	timerAt   time.Time
	abandoned bool // no more will be acknowledged
	closed    bool
}

// Open takes over what an earlier agent left in dir, and ends the attempts that
// were under way then.
func Open(dir, bootID string) (*Spool, error) {
	s := &Spool{dir: dir, bootID: bootID, ready: make(chan struct{}, 1), queues: map[model.AttemptID]*Queue{}}
	s.drained = sync.NewCond(&s.mu)
	s.timer = time.AfterFunc(0, s.wake)
	if err := s.recover(); err != nil {
		s.Close()
		return nil, fmt.Errorf("open the spool: %w", err)
	}
	return s, nil
}

// Begin makes the Queue of a new attempt, or returns nil if it is held already.
func (s *Spool) Begin(id model.AttemptID) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues[id] != nil {
		return nil
	}
	q := &Queue{spool: s, header: newHeader(id, s.bootID), acked: headerSize, sent: headerSize}
	s.queues[id] = q
	return q
}

// Logged says how far the log of each attempt has been acknowledged.
func (s *Spool) Logged() (marks []agentproto.LogMark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, q := range s.queues {
		if q.ackedLog > 0 {
			marks = append(marks, agentproto.LogMark{Attempt: id, Seq: q.ackedLog})
		}
	}
	return marks
}

// Held lists the attempts that are under way or have unacknowledged reports.
func (s *Spool) Held() []model.AttemptID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.queues))
}

// Ready receives when Take may have something new.
func (s *Spool) Ready() <-chan struct{} { return s.ready }

func (s *Spool) wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}

func (s *Spool) wakeAt(due, now time.Time) {
	switch {
	case !due.After(now):
		s.wake()
	case !s.timerAt.After(now) || due.Before(s.timerAt):
		s.timerAt = due
		s.timer.Reset(due.Sub(now))
	}
}

// Batch is the reports for one frame.
type Batch struct {
	Reports []json.RawMessage
	Receipt Receipt
	// BulkBytes is how much of it comes from attempts with much to send.
	BulkBytes int64
}

// Receipt is how far a Batch went in each Queue.
type Receipt map[*Queue]int64

// Take returns reports that are due and not yet sent. Attempts with little to
// say go first and the others take turns, so that no result waits behind
// another task's output. Those others get bulkRoom bytes, or one report more.
func (s *Spool) Take(bulkRoom int64) (Batch, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.dueQueues()
	if len(due) == 0 {
		return Batch{}, nil
	}
	s.batches++
	batch := Batch{Receipt: Receipt{}}
	room := int64(agentproto.MaxBatchBytes)
	for _, q := range due {
		if room < min(q.backlog(), maxRecord) {
			s.wake()
			break
		}
		limit := room
		isBulk := q.isBulk()
		if isBulk {
			limit = min(room, bulkRoom-batch.BulkBytes)
		}
		if limit <= 0 { // An acknowledgement will make room.
			break
		}
		reports, taken, err := q.take(limit)
		if err != nil {
			return Batch{}, err
		}
		q.served = s.batches
		room -= taken
		batch.Reports = append(batch.Reports, reports...)
		batch.Receipt[q] = q.sent
		if isBulk {
			batch.BulkBytes += taken
		}
		if q.backlog() > 0 {
			s.wake()
		}
	}
	return batch, nil
}

// dueQueues lists the queues for the next batch, in the order in which they are served.
func (s *Spool) dueQueues() []*Queue {
	now := time.Now()
	var due, ended []*Queue
	for _, q := range s.queues {
		switch {
		case q.backlog() <= 0:
		case q.due.After(now):
			s.wakeAt(q.due, now)
			if q.ended {
				ended = append(ended, q)
			}
		default:
			due = append(due, q)
		}
	}
	if len(due) == 0 {
		return nil
	}
	// An ended attempt has nothing more to wait for, so it joins a frame that is sent anyway.
	due = append(due, ended...)
	turn := func(q *Queue) uint64 {
		if q.isBulk() {
			return q.served + 1
		}
		return 0
	}
	slices.SortFunc(due, func(a, b *Queue) int { return cmp.Or(cmp.Compare(turn(a), turn(b)), a.due.Compare(b.due)) })
	return due
}

// Ack forgets a Batch's reports, and the attempts that ended in it. Receipts
// must come in the order in which they were taken.
func (s *Spool) Ack(receipt Receipt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q, offset := range receipt {
		q.ack(offset)
		switch {
		case q.acked < q.size():
		case q.ended:
			s.overflow -= len(q.overflow)
			delete(s.queues, q.header.attempt())
			s.recycle(q)
		default:
			q.compact()
		}
	}
	s.drained.Broadcast()
}

// Rewind makes all unacknowledged reports unsent, for a new connection. Earlier
// Receipts are void.
func (s *Spool) Rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range s.queues {
		q.sent = q.acked
	}
	s.wake()
}

// Abandon says that nothing more will be acknowledged. Output that would have
// waited for that is dropped, so that its task can end.
func (s *Spool) Abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.abandoned = true
	s.drained.Broadcast()
}

// Close leaves the unacknowledged reports for the next agent, and drops any that
// come later.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.timer.Stop()
	s.drained.Broadcast()
	for _, q := range s.queues {
		if q.file != nil {
			_ = q.file.writeAt(q.overflow, q.onDisk) // The disk may have room again.
			s.release(q.file)
		}
	}
	for _, file := range s.spare {
		s.discard(file)
	}
	s.queues = map[model.AttemptID]*Queue{}
	s.spare = nil
}
