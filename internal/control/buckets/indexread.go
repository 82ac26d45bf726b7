package buckets

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// dirent is an entry of a folder. Its kind is one of unix.DT_*.
type dirent struct {
	name string
	kind uint8
}

// appendKeys adds the keys under which an entry may be listed. What a symlink leads to can change
// while its folder does not, so it gets both.
func (d dirent) appendKeys(keys []string) []string {
	switch d.kind {
	case unix.DT_REG:
		return append(keys, d.name)
	case unix.DT_DIR:
		return append(keys, d.name+"/")
	case unix.DT_LNK, unix.DT_UNKNOWN:
		return append(keys, d.name, d.name+"/")
	}
	return keys
}

// The sizes of reads from a folder. The first is short, because many callers need only one entry.
const (
	firstReadBytes = 512
	maxReadBytes   = 64 << 10
)

// readDirents yields a folder's entries from its beginning, in no order. The os package would be
// several times slower, since it calls stat for each entry of a folder that was opened in a Root.
func readDirents(dir *os.File) iter.Seq2[dirent, error] {
	return func(yield func(dirent, error) bool) {
		fd := fdOf(dir)
		if _, err := unix.Seek(fd, 0, 0); err != nil {
			yield(dirent{}, err)
			return
		}
		for buffer := make([]byte, firstReadBytes); ; {
			size, err := unix.Getdents(fd, buffer)
			switch {
			case errors.Is(err, unix.EINTR):
				continue
			case isGone(err), err == nil && size == 0:
				return
			case err != nil:
				yield(dirent{}, err)
				return
			}
			for records := buffer[:size]; len(records) > 0; {
				var entry dirent
				entry, records = parseDirent(records)
				if entry.name != "." && entry.name != ".." && !yield(entry, nil) {
					return
				}
			}
			if size > len(buffer)/2 && len(buffer) < maxReadBytes {
				buffer = make([]byte, 4*len(buffer))
			}
		}
	}
}

func parseDirent(records []byte) (entry dirent, rest []byte) {
	var layout unix.Dirent
	size := binary.NativeEndian.Uint16(records[unsafe.Offsetof(layout.Reclen):])
	name := records[unsafe.Offsetof(layout.Name):size]
	name = name[:bytes.IndexByte(name, 0)]
	return dirent{name: string(name), kind: records[unsafe.Offsetof(layout.Type)]}, records[size:]
}

// readSmall returns the keys of a folder that are not before from. It gives up if there are more than limit entries.
func readSmall(dir *os.File, from string, limit int) (w window, isSmall bool, err error) {
	var all []string
	for entry, err := range readDirents(dir) {
		limit--
		if err != nil || limit < 0 {
			return window{}, false, err
		}
		all = entry.appendKeys(all)
	}
	w = window{start: from, read: len(all)}
	w.change(all, nil, math.MaxInt)
	return w, true, nil
}

// window is the part of a folder's keys that lies between two keys. It is all of them unless they are too many to hold.
type window struct {
	keys  keySet
	start string
	end   string // This is the first key past the window, or "" if there is none.
	read  int    // how many keys were read for the caller, rather than found in the index
}

func (w *window) holds(key string) bool { return key >= w.start && (w.end == "" || key < w.end) }

// change applies a change, and narrows the window if it would take more than limit bytes.
func (w *window) change(added, removed []string, limit int) {
	added = slices.DeleteFunc(added, func(key string) bool { return !w.holds(key) })
	slices.Sort(added)
	slices.Sort(removed)
	keys, end := w.keys.with(added, removed).truncated(limit)
	w.keys = keys
	if end != "" {
		w.end = end
	}
}

// readBatch is how many keys are sorted at a time. Batches keep the memory for reading a folder small.
const readBatch = 1 << 17

// readWindow reads a large folder. One batch is sorted while the next is read.
func readWindow(dir *os.File, start string, limit int) (window, error) {
	w := window{start: start}
	var sorting sync.WaitGroup
	var batch []string
	for entry, err := range readDirents(dir) {
		if err != nil {
			sorting.Wait()
			return window{}, err
		}
		batch = entry.appendKeys(batch)
		if len(batch) >= readBatch {
			full := batch
			batch = make([]string, 0, readBatch+1)
			sorting.Wait()
			sorting.Go(func() { w.change(full, nil, limit) })
		}
	}
	sorting.Wait()
	w.change(batch, nil, limit)
	return w, nil
}
