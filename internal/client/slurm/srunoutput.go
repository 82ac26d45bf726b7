package slurm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// maxLine is how much of an unfinished line is held back.
const maxLine = 64 << 10

// copyStream is the standard output or the standard error of one copy.
type copyStream struct {
	rank    int
	isError bool
}

// write shows what a copy has written. It keeps the lines of different copies apart.
func (r *stepRun) write(stream copyStream, data []byte, isLast bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.label || r.ask.Tasks > 1 && !r.unbuffered {
		data = r.wholeLines(stream, data, isLast)
	}
	if len(data) == 0 {
		return
	}
	out := r.sink(stream)
	if !r.label {
		_, err := out.Write(data)
		r.noteWriteError(err)
		return
	}
	width := len(strconv.Itoa(r.ask.Tasks - 1))
	for line := range bytes.Lines(data) {
		_, err := fmt.Fprintf(out, "%*d: %s\n", width, stream.rank, bytes.TrimSuffix(line, []byte("\n")))
		r.noteWriteError(err)
	}
}

// noteWriteError ends the step once its reader has gone, as in "srun yes | head". After any
// other error the copies run on, as they would with a full disk. The caller holds r.mu.
func (r *stepRun) noteWriteError(err error) {
	if errors.Is(err, syscall.EPIPE) && !r.isStopping {
		r.isStopping = true
		go r.cancel()
	}
}

// wholeLines returns the lines that data completes, and holds back the rest.
func (r *stepRun) wholeLines(stream copyStream, data []byte, isLast bool) []byte {
	data = append(r.unfinished[stream], data...)
	end := bytes.LastIndexByte(data, '\n') + 1
	if isLast || len(data) > maxLine {
		end = len(data)
	}
	r.unfinished[stream] = bytes.Clone(data[end:])
	return data[:end]
}

// createFiles makes the files of --output and --error, also for copies that will write nothing.
func (r *stepRun) createFiles() {
	for rank := range r.ask.Tasks {
		r.sink(copyStream{rank: rank})
		r.sink(copyStream{rank: rank, isError: true})
	}
}

// sink is the file that --output or --error names for a stream, or else srun's own stream.
func (r *stepRun) sink(stream copyStream) io.Writer {
	mode := streamMode(r.output)
	own := r.Out
	if stream.isError {
		mode = streamMode(cmp.Or(r.errors, r.output))
		own = r.Err
	}
	switch {
	case !mode.covers(stream.rank):
		return io.Discard
	case !mode.isFile():
		return own
	}
	path := r.fileWords(stream.rank).File(r.dir, string(mode))
	file, tried := r.files[path]
	if !tried {
		file = r.openFile(path)
		r.files[path] = file
	}
	if file == nil {
		return own
	}
	return file
}

// openFile returns nil if it fails. It always appends, as the script or another step may write to the same file.
func (r *stepRun) openFile(path string) *os.File {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !abbreviates(r.openMode, "append", 1) {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(path, flags, 0o666)
	if err != nil {
		r.session.complain("the output stays here: %v", err)
	}
	return file
}

func (r *stepRun) fileWords(rank int) slurmspec.FileWords {
	id := os.Getenv("SLURM_JOB_ID")
	step := strconv.Itoa(r.id)
	return slurmspec.FileWords{
		'j': id,
		'J': id + "." + step,
		's': step,
		't': strconv.Itoa(rank),
		'N': r.nodeOf[rank].name,
		'n': strconv.Itoa(r.nodeOf[rank].id),
		'A': cmp.Or(os.Getenv("SLURM_ARRAY_JOB_ID"), id),
		'a': cmp.Or(os.Getenv("SLURM_ARRAY_TASK_ID"), slurmspec.NoArrayIndex),
		'x': os.Getenv("SLURM_JOB_NAME"),
		'u': os.Getenv("SLURM_JOB_USER"),
	}
}
