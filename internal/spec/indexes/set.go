package indexes

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"
	"strconv"
)

// Set is indexes in rising order. It keeps them as evenly spaced runs, so that a range
// costs the same however long it is. The zero Set is empty. A copy shares its runs
// with the original, so only a set that has not been copied may be added to.
type Set struct {
	runs []run
}

// run is the indexes first, first+step, and so on.
type run struct {
	first, step, count int
	position           int // of first within the set
}

func (r run) at(i int) int { return r.first + i*r.step }
func (r run) last() int    { return r.at(r.count - 1) }

// Of is the set of some indexes, which must be in rising order.
func Of(sorted ...int) Set {
	var s Set
	for _, index := range sorted {
		s.Add(index)
	}
	return s
}

// Range is the set of the indexes from first up to, but not including, end.
func Range(first, end int) Set {
	var s Set
	s.AddRange(first, end)
	return s
}

// Add adds an index that is above all in the set.
func (s *Set) Add(index int) { s.AddRange(index, index+1) }

// AddRange adds the indexes from first up to, but not including, end. They must be above all in the set.
func (s *Set) AddRange(first, end int) { s.addRun(run{first: first, step: 1, count: end - first}) }

// AddSet adds the indexes of another set. They must be above all in this one.
func (s *Set) AddSet(other Set) {
	for _, r := range other.runs {
		s.addRun(r)
	}
}

// addRun makes the last run as long as it can be, so that an evenly spaced set always has a single run.
func (s *Set) addRun(r run) {
	for r.count > 0 && len(s.runs) > 0 {
		tail := &s.runs[len(s.runs)-1]
		gap := r.first - tail.last()
		if tail.count > 1 && gap != tail.step {
			break
		}
		tail.step = gap
		if r.step == gap {
			tail.count += r.count
			return
		}
		tail.count++
		r.first += r.step
		r.count--
	}
	if r.count > 0 {
		r.position = s.Len()
		s.runs = append(s.runs, r)
	}
}

// Union is the set of the indexes that are in any of some sets.
func Union(sets ...Set) Set {
	var runs []run
	for _, s := range sets {
		runs = append(runs, s.runs...)
	}
	return merge(runs)
}

// merge takes runs in any order. It expands them only if some overlap or interleave.
func merge(runs []run) Set {
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	var s Set
	for i, r := range runs {
		if i > 0 && r.first <= runs[i-1].last() {
			all := slices.Sorted(Set{runs}.All())
			return Of(slices.Compact(all)...)
		}
		s.addRun(r)
	}
	return s
}

// Len is the number of indexes.
func (s Set) Len() int {
	if len(s.runs) == 0 {
		return 0
	}
	tail := s.runs[len(s.runs)-1]
	return tail.position + tail.count
}

// All yields the indexes in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s.runs {
			for i := range r.count {
				if !yield(r.at(i)) {
					return
				}
			}
		}
	}
}

// Contains reports whether an index is in the set.
func (s Set) Contains(index int) bool {
	_, found := s.Position(index)
	return found
}

// Position is the inverse of At.
func (s Set) Position(index int) (position int, found bool) {
	i := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].last() >= index })
	if i == len(s.runs) {
		return 0, false
	}
	r := s.runs[i]
	offset := index - r.first
	return r.position + offset/r.step, offset >= 0 && offset%r.step == 0
}

// At is the index at a position, which counts from 0 and must be below Len.
func (s Set) At(position int) int {
	r := s.runAt(position)
	return r.at(position - r.position)
}

func (s Set) runAt(position int) run {
	after := sort.Search(len(s.runs), func(i int) bool { return s.runs[i].position > position })
	return s.runs[after-1]
}

// Select is the set of the indexes at some positions. It ignores positions from Len on.
func (s Set) Select(positions Set) Set {
	var selected Set
	for _, wanted := range positions.runs {
		for wanted.count > 0 && wanted.first < s.Len() {
			r := s.runAt(wanted.first)
			offset := wanted.first - r.position
			count := min(wanted.count, (r.count-1-offset)/wanted.step+1)
			selected.addRun(run{first: r.at(offset), step: r.step * wanted.step, count: count})
			wanted.first += count * wanted.step
			wanted.count -= count
		}
	}
	return selected
}

// String is the inverse of ParseSet. As in Slurm, only a list that is long and evenly
// spaced throughout is written with a step.
func (s Set) String() string {
	if len(s.runs) == 1 {
		r := s.runs[0]
		isLong := r.count > 5 && r.last()-r.first > 10
		if isLong && r.step > 1 {
			return fmt.Sprintf("%d-%d:%d", r.first, r.last(), r.step)
		}
	}
	var text []byte
	for i, r := range s.ranges() {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, int64(r.first), 10)
		if r.count > 1 {
			text = append(text, '-')
			text = strconv.AppendInt(text, int64(r.last()), 10)
		}
	}
	return string(text)
}

// ranges divides the set into the longest runs of consecutive indexes.
func (s Set) ranges() []run {
	var all []run
	add := func(first, count int) {
		if n := len(all); n > 0 && all[n-1].last()+1 == first {
			all[n-1].count += count
		} else {
			all = append(all, run{first: first, step: 1, count: count})
		}
	}
	for _, r := range s.runs {
		if r.step == 1 {
			add(r.first, r.count)
			continue
		}
		for i := range r.count {
			add(r.at(i), 1)
		}
	}
	return all
}
