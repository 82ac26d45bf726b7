package spool

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// A file holds one attempt: a header, then a record for each report. A record is
// its length, its CRC-32 and the report in JSON, ready to send.

const (
	formatVersion = 1
	recordPrefix  = 8
	// maxRecord is larger than any report, though a chunk grows by a third in JSON.
	maxRecord = 2 * agentproto.MaxChunkBytes
)

var magic = [6]byte{'c', 'a', 'n', 'd', 'o', 'r'}

type header struct {
	Magic             [6]byte
	Version           uint16
	Job, Task, Number int64
	Acked             int64 // the reports up to this Seq need no sending
	BootID            [40]byte
}

var headerSize = int64(binary.Size(header{}))

func newHeader(id model.AttemptID, bootID string) header {
	h := header{Magic: magic, Version: formatVersion, Job: id.Job, Task: int64(id.Task), Number: int64(id.Number)}
	copy(h.BootID[:], bootID)
	return h
}

func (h *header) attempt() model.AttemptID {
	return model.AttemptID{Job: h.Job, Task: int(h.Task), Number: int(h.Number)}
}

func (h *header) encode() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, h) // All fields have a fixed size.
	return encoded
}

// FormatError refuses a spool that another version of Candor wrote.
type FormatError struct {
	Path    string
	Version int
}

func (e *FormatError) Error() string {
	return fmt.Sprintf("%s has spool format %d and this agent reads %d: run the version that wrote it until its results are sent, or delete the file",
		e.Path, e.Version, formatVersion)
}

// encodeRecord appends a report's record to a buffer.
func encodeRecord(buffer *bytes.Buffer, report *agentproto.Report) error {
	start := buffer.Len()
	buffer.Write(make([]byte, recordPrefix))
	if err := json.NewEncoder(buffer).Encode(report); err != nil {
		return err
	}
	record := buffer.Bytes()[start:]
	binary.LittleEndian.PutUint32(record, uint32(len(record)-recordPrefix))
	binary.LittleEndian.PutUint32(record[4:], crc32.ChecksumIEEE(record[recordPrefix:]))
	return nil
}

var errTorn = errors.New("torn record")

// recordSize is the size of the record that begins with a prefix.
func recordSize(prefix []byte) int { return recordPrefix + int(binary.LittleEndian.Uint32(prefix)) }

// splitRecords returns the reports of the whole records at the start of data, and the size of those records.
func splitRecords(data []byte) (reports []json.RawMessage, size int) {
	for len(data) >= recordPrefix && recordSize(data) <= len(data) {
		end := recordSize(data)
		reports = append(reports, data[recordPrefix:end])
		data = data[end:]
		size += end
	}
	return reports, size
}

// readRecord reads and checks the next record of a file that an earlier agent
// left. The reader's buffer must hold the longest.
func readRecord(file *bufio.Reader) (report agentproto.Report, size int, err error) {
	prefix, err := file.Peek(recordPrefix)
	if err != nil {
		return report, 0, err
	}
	length, sum := binary.LittleEndian.Uint32(prefix), binary.LittleEndian.Uint32(prefix[4:])
	if length > maxRecord {
		return report, 0, errTorn
	}
	record, err := file.Peek(recordPrefix + int(length))
	if err != nil {
		return report, 0, err
	}
	if crc32.ChecksumIEEE(record[recordPrefix:]) != sum || json.Unmarshal(record[recordPrefix:], &report) != nil {
		return report, 0, errTorn
	}
	size, err = file.Discard(len(record))
	return report, size, err
}

func isEnd(err error) bool {
	return errors.Is(err, errTorn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
