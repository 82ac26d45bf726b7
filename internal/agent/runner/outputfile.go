package runner

import (
	"errors"
	"io"
	"os"
)

// outputFile appends a script's stream to its file, but not twice.
//
// A script that runs `command | tee FILE`, as each of Cromwell's does, writes every byte both to its
// stream and to that same file. If the stream were the file itself, tee's copy would land on the
// stream's. Here the stream passes through a pipe and may come second, so it has to land on tee's.
type outputFile struct {
	*os.File
	// reopen opens the file for reading, and for writing at an offset. It is nil once
	// the file is known to hold more than this stream.
	reopen func() (*os.File, error)
	// mirror is open while the script writes the stream to the file too.
	mirror *os.File
	length int64 // of the stream so far
}

// outputTo wraps a file that the launch has opened. One that may be shared with other
// attempts is only appended to, since they may well print the same lines.
func (a *Attempt) outputTo(file *os.File) *outputFile {
	f := &outputFile{File: file}
	if a.task.Launch.Append || a.task.TaskCount > 1 {
		return f
	}
	f.reopen = func() (again *os.File, err error) {
		err = a.inViewOf(file.Name(), func() error {
			return a.user.accessFiles(func() (err error) {
				again, err = a.open(file.Name(), os.O_RDWR, 0)
				return err
			})
		})
		return again, err
	}
	return f
}

func (f *outputFile) Write(data []byte) (int, error) {
	start := f.length
	f.length += int64(len(data))
	if f.mirror != nil && f.agrees(data, start) {
		return f.mirror.WriteAt(data, start)
	}
	if f.mirror != nil {
		f.release()
	}
	n, err := f.File.Write(data)
	if err != nil || f.reopen == nil {
		return n, err
	}
	end, err := f.Seek(0, io.SeekCurrent)
	landed := end - int64(n)
	if err == nil && landed == start {
		return n, nil
	}
	if err != nil || landed < start || !f.openMirror() || !f.agrees(data[:min(int64(n), landed-start)], start) {
		f.release()
		return n, nil
	}
	// If this cuts off what tee has added since, the stream brings that again.
	if err := f.mirror.Truncate(landed); err != nil {
		return 0, err
	}
	return f.mirror.WriteAt(data, start)
}

// openMirror reports whether the file's name still leads to it.
func (f *outputFile) openMirror() bool {
	var err error
	f.mirror, err = f.reopen()
	if err != nil {
		return false
	}
	own, ownErr := f.Stat()
	named, namedErr := f.mirror.Stat()
	return ownErr == nil && namedErr == nil && os.SameFile(own, named)
}

// agrees reports whether the file holds nothing but data at an offset. It may hold less, or have holes.
func (f *outputFile) agrees(data []byte, offset int64) bool {
	present := make([]byte, len(data))
	if _, err := f.mirror.ReadAt(present, offset); err != nil && !errors.Is(err, io.EOF) {
		return false
	}
	for i, b := range present {
		if b != 0 && b != data[i] {
			return false
		}
	}
	return true
}

// release leaves only appending. The file itself stays open.
func (f *outputFile) release() {
	if f.mirror != nil {
		_ = f.mirror.Close() // Closing the file itself reports a late failure to write it.
	}
	f.mirror = nil
	f.reopen = nil
}
