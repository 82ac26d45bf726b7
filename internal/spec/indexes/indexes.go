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

// Parse returns the indexes in order, each once.
func Parse(list string) ([]int, error) {
	var all []int
	for item := range strings.SplitSeq(list, ",") {
		span, stride, hasStride := strings.Cut(strings.TrimSpace(item), ":")
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		if !hasStride {
			stride = "1"
		}
		low, high, step := number(first), number(last), number(stride)
		switch {
		case low < 0 || high < low || step < 1 || hasStride && !isRange:
			return nil, fmt.Errorf("%.30q is neither an index up to %d nor a range such as 1-9 or 1-9:2", item, MaxIndex)
		case len(all)+(high-low)/step >= MaxCount:
			return nil, fmt.Errorf("there are more than %d indexes", MaxCount)
		}
		for index := low; index <= high; index += step {
			all = append(all, index)
		}
	}
	slices.Sort(all)
	return slices.Compact(all), nil
}

// number is -1 for anything but an index.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil || n > MaxIndex {
		return -1
	}
	return int(n)
}

// Fold is the inverse of Parse. As in Slurm, only a list that is long and evenly
// spaced throughout is written with a step.
func Fold(sorted []int) string {
	if step := Step(sorted); step > 1 && len(sorted) > 5 && sorted[len(sorted)-1]-sorted[0] > 10 {
		return fmt.Sprintf("%d-%d:%d", sorted[0], sorted[len(sorted)-1], step)
	}
	var text []byte
	for len(sorted) > 0 {
		n := 1
		for n < len(sorted) && sorted[n] == sorted[0]+n {
			n++
		}
		if text = strconv.AppendInt(append(text, ','), int64(sorted[0]), 10); n > 1 {
			text = strconv.AppendInt(append(text, '-'), int64(sorted[n-1]), 10)
		}
		sorted = sorted[n:]
	}
	return strings.TrimPrefix(string(text), ",")
}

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
