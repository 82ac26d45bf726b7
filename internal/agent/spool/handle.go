package spool

import (
	"errors"
	"os"
)

// maxOpenFiles bounds the files that are kept open, and so also the emptied ones that are kept to save creating one.
const maxOpenFiles = 64

// handle is a spool file. Only a few are kept open, so that thousands of running tasks cost no descriptors here.
type handle struct {
	path string
	open *os.File // nil if the file is opened for each use
}

func (h *handle) use(f func(*os.File) error) error {
	if h.open != nil {
		return f(h.open)
	}
	file, err := os.OpenFile(h.path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f(file), file.Close())
}

func (h *handle) writeAt(data []byte, offset int64) error {
	return h.use(func(file *os.File) error {
		_, err := file.WriteAt(data, offset)
		return err
	})
}

func (h *handle) readAt(data []byte, offset int64) error {
	return h.use(func(file *os.File) error {
		_, err := file.ReadAt(data, offset)
		return err
	})
}

func (h *handle) truncate(size int64) error {
	return h.use(func(file *os.File) error { return file.Truncate(size) })
}

// hold makes a handle of an open file, and closes that if too many are open.
func (s *Spool) hold(file *os.File) *handle {
	if s.openFiles >= maxOpenFiles {
		_ = file.Close() // Nothing has been written through it that could fail now.
		return &handle{path: file.Name()}
	}
	s.openFiles++
	return &handle{path: file.Name(), open: file}
}

// release closes a handle's file, if it is open.
func (s *Spool) release(h *handle) {
	if h.open != nil {
		s.openFiles--
		_ = h.open.Close()
		h.open = nil
	}
}

// discard deletes a file that holds nothing of worth.
func (s *Spool) discard(h *handle) {
	s.release(h)
	_ = os.Remove(h.path)
}

func (s *Spool) emptyFile() (*handle, error) {
	if last := len(s.spare) - 1; last >= 0 {
		h := s.spare[last]
		s.spare = s.spare[:last]
		return h, nil
	}
	file, err := os.CreateTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	return s.hold(file), nil
}

// recycle keeps the file of an attempt that the server has all of, for a later attempt.
func (s *Spool) recycle(q *Queue) {
	switch {
	case q.file == nil:
	case len(s.spare) < maxOpenFiles && q.erase() == nil:
		s.spare = append(s.spare, q.file)
	default:
		s.discard(q.file)
	}
}

// blankBlock has no header and no record, so recovery takes it for the end of a file.
var blankBlock [4096]byte

// erase empties the queue's file. A small one keeps its block, which is cheaper than freeing that and taking another.
func (q *Queue) erase() error {
	hasFailedWrite := len(q.overflow) > 0
	if hasFailedWrite || q.onDisk > int64(len(blankBlock)) {
		return q.file.truncate(0)
	}
	return q.file.writeAt(blankBlock[:q.onDisk], 0)
}
