// Package outputs finds the files that a task has left in its working folder, and stores those that its job
// names. It is internal to Candor.
//
// It works with the node's rights, since a container may write as any user. So it opens everything through
// an os.Root, which follows no link out of the folder.
package outputs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Folder is a task's working folder.
type Folder struct {
	Root *os.Root
	// Paths are those at which the task has seen the folder. A link to such a path stays within it.
	Paths []string
	// MayRead tells the task's files from another user's that it has moved or linked here. Nil allows all.
	MayRead func(fs.FileInfo) bool
	// Upload is nil if the folder began empty.
	Upload *Upload
}

var errNotTheTasks = errors.New("it belongs to another user, and the task may not read it")

// open opens a file or a folder. It does not wait, even if a named pipe has taken its place.
func (f Folder) open(name string) (*os.File, fs.FileInfo, error) {
	file, err := f.Root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, withoutPath(err)
	}
	info, err := file.Stat()
	if err == nil && f.MayRead != nil && !f.MayRead(info) {
		err = errNotTheTasks
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// withoutPath drops the path from an error, for a message that names the file itself.
func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// eachName calls visit for the entries of a folder until it returns false. It holds only a few names at a time.
func (f Folder) eachName(folder string, visit func(name string) bool) error {
	const namesAtOnce = 256
	file, _, err := f.open(folder)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		names, err := file.Readdirnames(namesAtOnce)
		for _, name := range names {
			if !visit(name) {
				return nil
			}
		}
		if err == io.EOF {
			return nil
		}
		if err != nil {
			return withoutPath(err)
		}
	}
}
