// Package indexes reads and writes lists of array indexes, such as "1-9:2,20". It is
// internal to Candor.
package indexes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxCount is the most indexes in one list, and MaxIndex the highest.
const (
	MaxCount = 100_000
	MaxIndex = 4_000_000
)

// Parse returns the indexes of a list in order, each once.
func Parse(list string) ([]int, error) {
	set, err := ParseSet(list)
	return slices.Collect(set.All()), err
}

// ParseSet reads a list without expanding its ranges.
func ParseSet(list string) (Set, error) {
	var runs []run
	count := 0
	for item := range strings.SplitSeq(list, ",") {
		r, ok := parseRun(strings.TrimSpace(item))
		if !ok {
			return Set{}, fmt.Errorf("%.30q is neither an index up to %d nor a range such as 1-9 or 1-9:2", item, MaxIndex)
		}
		count += r.count
		if count > MaxCount {
			return Set{}, fmt.Errorf("there are more than %d indexes", MaxCount)
		}
		runs = append(runs, r)
	}
	return merge(runs), nil
}

// parseRun reads one item of a list: 7, 1-9 or 1-9:2.
func parseRun(item string) (r run, ok bool) {
	firstText, rest, isRange := strings.Cut(item, "-")
	first := number(firstText)
	if first < 0 {
		return run{}, false
	}
	if !isRange {
		return run{first: first, step: 1, count: 1}, true
	}
	lastText, stepText, hasStep := strings.Cut(rest, ":")
	last := number(lastText)
	step := 1
	if hasStep {
		step = number(stepText)
	}
	if last < first || step < 1 {
		return run{}, false
	}
	return run{first: first, step: step, count: (last-first)/step + 1}, true
}

// number reads an index, and returns -1 for any other text.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n > MaxIndex {
		return -1
	}
	return int(n)
}

// Fold is the inverse of Parse.
func Fold(sorted []int) string { return Of(sorted...).String() }

// Step is the distance between all neighbours, or 1 if that varies.
func Step(sorted []int) int {
	if len(sorted) < 2 {
		return 1
	}
	for i := 2; i < len(sorted); i++ {
		if sorted[i]-sorted[i-1] != sorted[1]-sorted[0] {
			return 1
		}
	}
	return sorted[1] - sorted[0]
}
