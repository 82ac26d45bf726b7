package buckets

import (
	"iter"
	"slices"
	"sort"
	"strings"
)

// blockBytes is small enough to scan or copy a block in a few microseconds.
const blockBytes = 4096

// keySet is a sorted set of keys that takes little more memory than their bytes. It never changes, so
// a list can read one without a lock. A key is a folder's entry as it sorts among whole object names:
// a file's name, or a subfolder's name and a slash.
type keySet struct {
	blocks []string // Each has one or more keys, and a NUL after each key.
	bytes  int
}

func firstKey(block string) string { return block[:strings.IndexByte(block, 0)] }

// from yields the keys that are not before start.
func (s keySet) from(start string) iter.Seq[string] {
	return func(yield func(string) bool) {
		later := sort.Search(len(s.blocks), func(i int) bool { return firstKey(s.blocks[i]) > start })
		for _, block := range s.blocks[max(later-1, 0):] {
			for block != "" {
				key := firstKey(block)
				block = block[len(key)+1:]
				if key >= start && !yield(key) {
					return
				}
			}
		}
	}
}

// with returns the set after a change, and shares the blocks that stay as they are. Both lists are sorted.
func (s keySet) with(added, removed []string) keySet {
	var out keyWriter
	for i, block := range s.blocks {
		add, remove := len(added), len(removed)
		if i+1 < len(s.blocks) {
			next := firstKey(s.blocks[i+1])
			add = countBefore(added, next)
			remove = countBefore(removed, next)
		}
		if add == 0 && remove == 0 {
			out.keep(block)
			continue
		}
		out.merge(block, added[:add], removed[:remove])
		added = added[add:]
		removed = removed[remove:]
	}
	out.merge("", added, nil)
	out.flush()
	return out.set
}

func countBefore(sorted []string, key string) int {
	count, _ := slices.BinarySearch(sorted, key)
	return count
}

// truncated drops the last keys until the set fits in limit. It returns the first key that it dropped, or "".
func (s keySet) truncated(limit int) (kept keySet, end string) {
	for s.bytes > limit && len(s.blocks) > 1 {
		last := s.blocks[len(s.blocks)-1]
		s.blocks = s.blocks[:len(s.blocks)-1]
		s.bytes -= len(last)
		end = firstKey(last)
	}
	if end != "" {
		s.blocks = slices.Clone(s.blocks) // The old array would keep the dropped blocks alive.
	}
	return s, end
}

// keyWriter makes a keySet from keys that come in order.
type keyWriter struct {
	set     keySet
	pending []byte
}

func (w *keyWriter) write(key string) {
	if len(w.pending) >= blockBytes {
		w.flush()
	}
	w.pending = append(append(w.pending, key...), 0)
}

// keep takes over a whole block. It joins the block to a short one before it, so that changes do not leave ever smaller blocks.
func (w *keyWriter) keep(block string) {
	if len(w.pending) > 0 && len(w.pending)+len(block) <= blockBytes {
		w.pending = append(w.pending, block...)
		return
	}
	w.flush()
	w.set.blocks = append(w.set.blocks, block)
	w.set.bytes += len(block)
}

func (w *keyWriter) flush() {
	if len(w.pending) == 0 {
		return
	}
	w.set.blocks = append(w.set.blocks, string(w.pending))
	w.set.bytes += len(w.pending)
	w.pending = w.pending[:0]
}

func (w *keyWriter) merge(block string, added, removed []string) {
	added = slices.Compact(added) // A folder that changes while it is read can give a name twice.
	for block != "" {
		key := firstKey(block)
		block = block[len(key)+1:]
		for len(added) > 0 && added[0] <= key {
			if added[0] != key {
				w.write(added[0])
			}
			added = added[1:]
		}
		for len(removed) > 0 && removed[0] < key {
			removed = removed[1:]
		}
		if len(removed) == 0 || removed[0] != key {
			w.write(key)
		}
	}
	for _, key := range added {
		w.write(key)
	}
}
