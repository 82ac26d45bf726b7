package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// rebootSeq numbers the end of an attempt that a reboot cut short. The server
// may have reports that never reached the disk, and must not take the end for a
// repeat of one.
const rebootSeq = 1 << 30

// recover takes over the files of an earlier agent.
func (s *Spool) recover() error {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	reader := bufio.NewReaderSize(nil, recordPrefix+maxRecord)
	for _, entry := range entries {
		file, err := os.OpenFile(filepath.Join(s.dir, entry.Name()), os.O_RDWR, 0)
		if err != nil {
			return err
		}
		reader.Reset(file)
		q, err := s.recoverQueue(file, reader)
		if err != nil {
			return errors.Join(err, file.Close())
		}
		if q == nil {
			s.discard(s.hold(file))
			continue
		}
		q.file = s.hold(file)
		s.queues[q.header.attempt()] = q
		if !q.ended {
			q.endAsLost()
		}
	}
	return nil
}

// recoverQueue reads a file up to its first damage. It returns nil for one that
// names no attempt.
func (s *Spool) recoverQueue(file *os.File, reader *bufio.Reader) (*Queue, error) {
	q := &Queue{spool: s, onDisk: headerSize, acked: headerSize, due: time.Now()}
	if err := binary.Read(reader, binary.LittleEndian, &q.header); err != nil && !isEnd(err) {
		return nil, err
	}
	if q.header.Magic != magic || s.queues[q.header.attempt()] != nil {
		return nil, nil
	}
	if q.header.Version != formatVersion {
		return nil, &FormatError{Path: file.Name(), Version: int(q.header.Version)}
	}
	q.seq = int(q.header.Acked)
	for !q.ended {
		report, size, err := readRecord(reader)
		// After a crash of the machine, a file may show a former attempt's bytes.
		isForeign := err == nil && report.Attempt != q.header.attempt()
		if isEnd(err) || isForeign {
			break
		}
		if err != nil {
			return nil, err
		}
		q.onDisk += int64(size)
		if report.Seq <= int(q.header.Acked) {
			q.acked = q.onDisk
		}
		q.seq = max(q.seq, report.Seq)
		q.ended = report.Ended != nil
	}
	q.sent = q.acked
	return q, file.Truncate(q.onDisk)
}

// endAsLost ends an attempt that was under way when its supervisor died.
func (q *Queue) endAsLost() {
	outcome := model.Outcome{ExitCode: model.ExitNodeLost, Cause: model.CauseNodeLost, Detail: "the node's supervisor died while the task ran"}
	if q.header.BootID != newHeader(model.AttemptID{}, q.spool.bootID).BootID {
		outcome = model.Outcome{ExitCode: model.ExitRebooted, Cause: model.CauseRebooted, Detail: "the node was rebooted while the task ran"}
		q.seq = max(q.seq, rebootSeq)
	}
	q.Append(agentproto.Report{Ended: &outcome})
}
