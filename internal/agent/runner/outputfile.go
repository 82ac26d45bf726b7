package runner

import (
	"bytes"
	"os"
	"time"
)

// outputFile appends a script's stream to its file, but not twice.
//
// A script that runs `command | tee FILE`, as each of Cromwell's does, writes every byte both to its
// stream and to that same file. If the stream were the file itself, tee's copy would land on the
// stream's. Here the stream passes through a pipe and may come second. So as long as the file holds
// the stream's bytes in their places, they are not added again. Nothing is ever cut off or overwritten.
type outputFile struct {
	*os.File
	// reader reads the same file. It is nil once the script has failed to write a byte there itself.
	reader *os.File
	// hasTee reports whether some process of the task has the file open as tee does.
	hasTee  func() bool
	skipped int64 // bytes that were in the file already
}

// tee writes to its stream first, and to the file a moment later.
const (
	teeTimeout  = 5 * time.Second
	teeInterval = time.Millisecond
)

// outputTo wraps a file that the launch has opened. One that may be shared with other
// attempts is only appended to, since they may well print the same lines.
func (a *Attempt) outputTo(file *os.File) *outputFile {
	f := &outputFile{File: file}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || a.task.Launch.Append || a.task.TaskCount > 1 {
		return f
	}
	f.reader, _ = a.openFile(file.Name(), os.O_RDONLY) // Without it, all is appended.
	f.hasTee = func() bool { return a.group.IsWritingOver(info) }
	return f
}

func (f *outputFile) Write(data []byte) (int, error) {
	present := 0
	if f.reader != nil {
		present = f.awaitCopy(data)
		f.skipped += int64(present)
	}
	if present == len(data) {
		return present, nil
	}
	f.reader = nil
	n, err := f.File.Write(data[present:])
	return present + n, err
}

// awaitCopy returns how many of the stream's next bytes the script has written to the file itself.
func (f *outputFile) awaitCopy(data []byte) int {
	deadline := time.Now().Add(teeTimeout)
	found := make([]byte, len(data))
	mayGrow := true
	for {
		n, _ := f.reader.ReadAt(found, f.skipped) // What cannot be read is appended.
		if !bytes.HasPrefix(data, found[:n]) {
			return 0
		}
		if n == len(data) || !mayGrow {
			return n
		}
		// The file is read once more after this, since tee may have written and exited meanwhile.
		mayGrow = time.Now().Before(deadline) && f.hasTee()
		if mayGrow {
			time.Sleep(teeInterval)
		}
	}
}
