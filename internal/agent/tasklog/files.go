package tasklog

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Files is a PATH log, in Google's names and format. No limit applies to it.
type Files struct {
	taskID   string
	output   *os.File // all streams
	byStream map[model.Stream]*os.File
	buffer   []byte
}

// Opener is like os.OpenFile. It must not wait for the other end of a named pipe.
type Opener func(path string, flags int, mode os.FileMode) (*os.File, error)

// OpenFiles opens the log at logsPath for appending: three files named after
// task if that is a folder, or else the one file. taskID goes into each line.
func OpenFiles(logsPath, task, taskID string, open Opener) (*Files, error) {
	f := &Files{taskID: taskID, byStream: map[model.Stream]*os.File{}}
	path := filepath.Join("/", logsPath) // On Google, a task starts in /.
	info, err := os.Stat(path)
	isFolder := strings.HasSuffix(logsPath, "/") || (err == nil && info.IsDir())
	outputPath := path
	if isFolder {
		outputPath = filepath.Join(path, "output-"+task+".log")
	}
	f.output, err = open.forAppend(outputPath)
	if err != nil {
		return nil, err
	}
	if !isFolder {
		return f, nil
	}
	for _, stream := range []model.Stream{model.Stdout, model.Stderr} {
		file, err := open.forAppend(filepath.Join(path, string(stream)+"-"+task+".log"))
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		f.byStream[stream] = file
	}
	return f, nil
}

func (open Opener) forAppend(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	return open(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
}

// write appends whole lines in each call to the kernel, so that tasks can share a file.
func (f *Files) write(runnable int, stream model.Stream, lines []byte, now time.Time) error {
	source, severity := "batch_task_logs", "INFO"
	switch stream {
	case model.Stdout:
	case model.Stderr:
		severity = "ERROR"
	case model.Notice, model.AgentLog:
		source = "batch_agent_logs"
	}
	prefix := fmt.Sprintf("[%s]%s %s: [task_id:%s,runnable_index:%d] ", source, now.UTC().Format("2006/01/02 15:04:05"), severity, f.taskID, runnable)
	for line := range bytes.Lines(lines) {
		f.buffer = append(f.buffer, prefix...)
		f.buffer = append(f.buffer, bytes.TrimSuffix(line, []byte("\n"))...)
		f.buffer = append(f.buffer, '\n')
		if len(f.buffer) >= maxLine {
			if err := f.flush(stream); err != nil {
				return err
			}
		}
	}
	return f.flush(stream)
}

func (f *Files) flush(stream model.Stream) error {
	_, err := f.output.Write(f.buffer)
	if own := f.byStream[stream]; own != nil && err == nil {
		_, err = own.Write(f.buffer)
	}
	f.buffer = f.buffer[:0]
	return err
}

// Close closes the files.
func (f *Files) Close() error {
	err := f.output.Close()
	for _, file := range f.byStream {
		err = errors.Join(err, file.Close())
	}
	return err
}
