package storageapi

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
)

// unknown stands for a length or a size that the client has not given.
const unknown = buckets.UnknownSize

// span is a part of an object.
type span struct{ offset, length int64 }

var rangeForm = regexp.MustCompile(`^bytes=(\d*)-(\d*)$`)

// parseRange reads a download's Range header. It returns nil for the whole object, which is
// also what a malformed header and a list of ranges get from Google.
func parseRange(header string, size int64) (*span, error) {
	match := rangeForm.FindStringSubmatch(strings.ToLower(strings.ReplaceAll(header, " ", "")))
	if match == nil || match[1]+match[2] == "" {
		return nil, nil
	}
	// A number that is too large is read as the largest one.
	first, _ := strconv.ParseInt(match[1], 10, 64)
	last, _ := strconv.ParseInt(match[2], 10, 64)
	isSuffix := match[1] == ""
	isOpen := match[2] == ""
	switch {
	case size == 0 && (isSuffix || isOpen && first == 0):
		return nil, nil
	case isSuffix:
		first = max(size-last, 0)
		last = size - 1
	case isOpen:
		last = size - 1
	case last < first:
		return nil, nil
	}
	if first >= size {
		return nil, refuse(outOfRange, "the range is outside of the object, which has %d bytes", size)
	}
	return &span{first, min(last, size-1) - first + 1}, nil
}

// Some clients give the last byte of an empty object as -1.
var contentRangeForm = regexp.MustCompile(`^bytes[ =](?:\*|(\d{1,18})-(\d{1,18}|-1|\*))/(\d{1,18}|\*)$`)

// parseContentRange reads the Content-Range of a resumable upload's request. Without one, the body is the whole object.
func parseContentRange(header string) (buckets.Chunk, error) {
	if header == "" {
		return buckets.Chunk{Length: unknown, Total: unknown, Last: true}, nil
	}
	match := contentRangeForm.FindStringSubmatch(header)
	if match == nil {
		return buckets.Chunk{}, invalid("the Content-Range %q is neither \"bytes FIRST-LAST/SIZE\" nor \"bytes */SIZE\"", header)
	}
	first := numberOrUnknown(match[1])
	total := numberOrUnknown(match[3])
	if first == unknown {
		return buckets.Chunk{Total: total}, nil
	}
	end := numberOrUnknown(match[2]) + 1
	if match[2] == "*" {
		if total == unknown {
			return buckets.Chunk{Offset: first, Length: unknown, Total: unknown, Last: true}, nil
		}
		end = total
	}
	if end < first || total != unknown && end > total {
		return buckets.Chunk{}, invalid("the Content-Range %q ends before it begins, or after the object", header)
	}
	return buckets.Chunk{Offset: first, Length: end - first, Total: total}, nil
}

func numberOrUnknown(text string) int64 {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return unknown
	}
	return number
}
