package cgroup

import (
	"bytes"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Unlimited is what a limit reads as if there is none. Small numbers can be added to it.
const Unlimited = math.MaxInt64 / 2

// controlFile is a file of a cgroup. It is opened for each use, unless keepOpen has been called.
// A nil controlFile stands for one of a controller that the node lacks.
type controlFile struct {
	path   string
	flags  int
	fd     int
	isOpen bool
}

// newControlFile returns nil if dir is empty.
func newControlFile(dir, name string, flags int) *controlFile {
	if dir == "" {
		return nil
	}
	return &controlFile{path: filepath.Join(dir, name), flags: flags | unix.O_CLOEXEC}
}

// keepOpen makes later uses cheaper. If it fails, they open the file themselves.
func (f *controlFile) keepOpen() {
	fd, err := unix.Open(f.path, f.flags, 0)
	f.fd = fd
	f.isOpen = err == nil
}

func (f *controlFile) close() {
	if f.isOpen {
		_ = unix.Close(f.fd)
		f.isOpen = false
	}
}

// use calls act with a descriptor of the file.
func (f *controlFile) use(act func(fd int) error) error {
	if f.isOpen {
		return act(f.fd)
	}
	fd, err := unix.Open(f.path, f.flags, 0)
	if err != nil {
		return &fs.PathError{Op: "open", Path: f.path, Err: err}
	}
	defer unix.Close(fd)
	return act(fd)
}

func (f *controlFile) write(value string) error {
	return f.use(func(fd int) error {
		if _, err := unix.Write(fd, []byte(value)); err != nil {
			return &fs.PathError{Op: "write", Path: f.path, Err: err}
		}
		return nil
	})
}

// number returns the number that follows key in a short file, or 0 if the file cannot be read.
func (f *controlFile) number(key string) int64 {
	if f == nil {
		return 0
	}
	var value int64
	_ = f.use(func(fd int) error {
		var buffer [512]byte
		n, err := unix.Pread(fd, buffer[:], 0)
		value = numberIn(buffer[:max(n, 0)], key)
		return err
	})
	return value
}

// numberIn returns the number that follows key at the start of a line, or 0. With an empty key it reads the first line.
func numberIn(text []byte, key string) int64 {
	for line := range bytes.Lines(text) {
		if rest, found := bytes.CutPrefix(line, []byte(key)); found {
			value, _ := strconv.ParseInt(string(bytes.TrimSpace(rest)), 10, 64)
			return value
		}
	}
	return 0
}

// sumIn adds up the numbers that follow some keys.
func sumIn(text []byte, keys ...string) (sum int64) {
	for _, key := range keys {
		sum += numberIn(text, key)
	}
	return sum
}

// get returns the content of a control file, or nothing if it cannot be read.
func get(dir, name string) []byte {
	if dir == "" {
		return nil
	}
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return text
}

// getNumber is controlFile.number for a file that is seldom read.
func getNumber(dir, name, key string) int64 {
	return newControlFile(dir, name, unix.O_RDONLY).number(key)
}

// getLimit returns the limit in a control file, or Unlimited.
func getLimit(dir, name string) int64 {
	limit := getNumber(dir, name, "")
	if limit <= 0 { // The file is missing, or says "max".
		return Unlimited
	}
	return min(limit, Unlimited)
}

// set writes a value to a control file. It never creates the file.
func set(dir, name, value string) error {
	if dir == "" {
		return errNotMounted
	}
	return newControlFile(dir, name, unix.O_WRONLY).write(value)
}

func setNumber(dir, name string, value int64) error {
	return set(dir, name, strconv.FormatInt(value, 10))
}

var errNotMounted = errors.New("the hierarchy is not mounted")
