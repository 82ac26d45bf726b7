// Package hostlist reads and writes Slurm's host lists, such as
// "gpu[01-04,07],login". It is internal to Candor.
package hostlist

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxNameBytes = 253 // This is the longest DNS name.
	maxDigits    = 18  // Any number of this length fits an int64.
)

// ErrTooMany is returned, wrapped, for a list that stands for too many names.
var ErrTooMany = errors.New("too many hosts")

// Expand returns the names that a list stands for, in its order and with its
// duplicates. It refuses a list of more than limit names without building them.
func Expand(list string, limit int) ([]string, error) {
	var names []string
	for _, pattern := range split(list) {
		more, err := expandPattern(pattern, limit-len(names))
		if errors.Is(err, ErrTooMany) {
			return nil, fmt.Errorf("%w: the limit is %d", err, limit)
		}
		if err != nil {
			return nil, fmt.Errorf("in %.60q: %w", pattern, err)
		}
		names = append(names, more...)
	}
	return names, nil
}

// split cuts a list at the commas and spaces outside brackets.
func split(list string) []string {
	var patterns []string
	start := 0
	inBrackets := false
	for i, r := range list + "," {
		switch {
		case r == '[' || r == ']':
			inBrackets = r == '['
		case i == len(list), !inBrackets && strings.ContainsRune(", \t\n", r):
			if i > start {
				patterns = append(patterns, list[start:i])
			}
			start = i + 1
		}
	}
	return patterns
}

func expandPattern(pattern string, limit int) ([]string, error) {
	if limit < 1 {
		return nil, ErrTooMany
	}
	names := []string{""}
	for rest := pattern; rest != ""; {
		prefix, after, hasBracket := strings.Cut(rest, "[")
		if strings.ContainsFunc(prefix, func(r rune) bool { return r == ']' || !unicode.IsPrint(r) }) {
			return nil, errors.New("a name holds a stray ] or an unprintable character")
		}
		numbers := []string{""}
		switch {
		case hasBracket:
			ranges, tail, closed := strings.Cut(after, "]")
			if !closed {
				return nil, errors.New("a [ is not closed")
			}
			var err error
			numbers, err = expandRanges(ranges, limit/len(names))
			if err != nil {
				return nil, err
			}
			rest = tail
		case rest != pattern:
			return nil, errors.New("nothing may follow the last ]")
		default:
			rest = ""
		}
		longer := make([]string, 0, len(names)*len(numbers))
		for _, name := range names {
			for _, number := range numbers {
				if len(name)+len(prefix)+len(number) > maxNameBytes {
					return nil, fmt.Errorf("a name is longer than %d bytes", maxNameBytes)
				}
				longer = append(longer, name+prefix+number)
			}
		}
		names = longer
	}
	return names, nil
}

// expandRanges expands "08-10,3". A range is padded to the width of its start.
func expandRanges(ranges string, limit int) ([]string, error) {
	var numbers []string
	for item := range strings.SplitSeq(ranges, ",") {
		first, last, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			last = first
		}
		low, lowOK := number(first)
		high, highOK := number(last)
		switch {
		case !lowOK || !highOK:
			return nil, fmt.Errorf("%.20q is neither a number nor a range such as 1-4", item)
		case low > high:
			return nil, fmt.Errorf("the range %s runs backwards", item)
		case high-low >= int64(limit-len(numbers)):
			return nil, ErrTooMany
		}
		for n := low; n <= high; n++ {
			numbers = append(numbers, pad(n, len(first)))
		}
	}
	return numbers, nil
}

func number(digits string) (int64, bool) {
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), err == nil && len(digits) <= maxDigits //nolint:gosec // 63 bits fit
}

func pad(n int64, width int) string { return fmt.Sprintf("%0*d", width, n) }

// Fold is the inverse of Expand. As in Slurm it joins only neighbours, on their
// final number, so sort the names first for the shortest list.
func Fold(names []string) string {
	var patterns []string
	for len(names) > 0 {
		prefix, digits := cutNumber(names[0])
		run := []string{digits}
		for digits != "" && len(run) < len(names) {
			nextPrefix, next := cutNumber(names[len(run)])
			if nextPrefix != prefix || next == "" {
				break
			}
			run = append(run, next)
		}
		if len(run) == 1 {
			patterns = append(patterns, names[0])
		} else {
			patterns = append(patterns, prefix+"["+foldRanges(run)+"]")
		}
		names = names[len(run):]
	}
	return strings.Join(patterns, ",")
}

func cutNumber(name string) (prefix, digits string) {
	prefix = strings.TrimRight(name, "0123456789")
	if len(name)-len(prefix) > maxDigits {
		return name, ""
	}
	return prefix, name[len(prefix):]
}

func foldRanges(numbers []string) string {
	var ranges []string
	for len(numbers) > 0 {
		first := numbers[0]
		low, _ := number(first)
		n := 1
		for n < len(numbers) && numbers[n] == pad(low+int64(n), len(first)) {
			n++
		}
		if n > 1 {
			first += "-" + numbers[n-1]
		}
		ranges = append(ranges, first)
		numbers = numbers[n:]
	}
	return strings.Join(ranges, ",")
}

// Compare orders names by their prefix, and then by their final number.
func Compare(a, b string) int {
	prefixA, digitsA := cutNumber(a)
	prefixB, digitsB := cutNumber(b)
	return cmp.Or(strings.Compare(prefixA, prefixB), len(digitsA)-len(digitsB), strings.Compare(digitsA, digitsB))
}
