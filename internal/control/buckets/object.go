package buckets

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The limits of an object. All but maxPartBytes and maxHeaderBytes are Google's.
const (
	MaxNameBytes      = 1024
	MaxMetadataBytes  = 8 << 10 // of all custom keys and values together
	MaxComposeSources = 32
	MaxObjectBytes    = 5 << 40
	maxPartBytes      = 255 // of a name, between two slashes
	maxHeaderBytes    = 1024
)

// UnknownSize stands for a size that the client has not told.
const UnknownSize = -1

// Object describes one generation of an object.
type Object struct {
	Bucket, Name               string
	Size                       int64
	Generation, Metageneration int64
	Created, Updated           time.Time
	// ComponentCount is 0 unless the object is composite. Such an object has no MD5.
	ComponentCount int
	Hashes
	Attrs

	path  string // in the bucket, without links; that of a placeholder ends in a slash
	stamp stamp
	// earlierCRC32C is that of the content to which the Attrs were given, which a file with the same size and mtime may not have.
	earlierCRC32C *uint32
}

// Attrs are what a client can say about an object. All are empty for a plain file.
type Attrs struct {
	ContentType        string            `json:"contentType,omitempty"`
	ContentEncoding    string            `json:"contentEncoding,omitempty"`
	ContentDisposition string            `json:"contentDisposition,omitempty"`
	ContentLanguage    string            `json:"contentLanguage,omitempty"`
	CacheControl       string            `json:"cacheControl,omitempty"`
	StorageClass       string            `json:"storageClass,omitempty"`
	CustomTime         time.Time         `json:"customTime,omitzero"`
	Metadata           map[string]string `json:"metadata,omitempty"`
}

func (a Attrs) check() error {
	for _, value := range []string{a.ContentType, a.ContentEncoding, a.ContentDisposition, a.ContentLanguage, a.CacheControl, a.StorageClass} {
		if len(value) > maxHeaderBytes {
			return Invalid.errorf("a field such as contentType may have %d bytes, and one has %d", maxHeaderBytes, len(value))
		}
		if !utf8.ValidString(value) || strings.ContainsFunc(value, isControl) {
			return Invalid.errorf("%q cannot be the value of a header", value)
		}
	}
	if year := a.CustomTime.Year(); year < 0 || year > 9999 {
		return Invalid.errorf("customTime is out of range")
	}
	size := 0
	for key, value := range a.Metadata {
		if key == "" || !utf8.ValidString(key) || !utf8.ValidString(value) {
			return Invalid.errorf("custom metadata must be UTF-8, and a key cannot be empty")
		}
		size += len(key) + len(value)
	}
	if size > MaxMetadataBytes {
		return Invalid.errorf("custom metadata may have %d bytes, and this has %d", MaxMetadataBytes, size)
	}
	return nil
}

func isControl(r rune) bool { return r != '\t' && unicode.IsControl(r) }

// Hashes are the sums of an object's content. Each is nil if it is not known.
type Hashes struct {
	CRC32C *uint32 `json:"crc32c,omitempty"`
	MD5    []byte  `json:"md5,omitempty"`
}

// verify compares the hashes that a client has given with those of the data.
func (h Hashes) verify(actual Hashes) error {
	encode := base64.StdEncoding.EncodeToString
	if h.CRC32C != nil && *h.CRC32C != *actual.CRC32C {
		given := binary.BigEndian.AppendUint32(nil, *h.CRC32C)
		found := binary.BigEndian.AppendUint32(nil, *actual.CRC32C)
		return BadHash.errorf("the given CRC32C %q does not match the data, whose CRC32C is %q", encode(given), encode(found))
	}
	if h.MD5 != nil && actual.MD5 != nil && !bytes.Equal(h.MD5, actual.MD5) {
		return BadHash.errorf("the given MD5 %q does not match the data, whose MD5 is %q", encode(h.MD5), encode(actual.MD5))
	}
	return nil
}

// Conditions must hold for a call to go ahead. A nil one is not checked.
type Conditions struct {
	// Generation, unless it is 0, picks a generation. Only the latest is kept, so any other is not found.
	Generation int64 `json:"generation,omitempty"`
	// A GenerationMatch of 0 asks that there is no object, and a GenerationNotMatch of 0 that there is one.
	GenerationMatch        *int64 `json:"generationMatch,omitempty"`
	GenerationNotMatch     *int64 `json:"generationNotMatch,omitempty"`
	MetagenerationMatch    *int64 `json:"metagenerationMatch,omitempty"`
	MetagenerationNotMatch *int64 `json:"metagenerationNotMatch,omitempty"`
}

// check takes the zero Object for one that does not exist.
func (c Conditions) check(o Object) error {
	is := func(condition *int64, value int64) bool { return condition != nil && *condition == value }
	isNot := func(condition *int64, value int64) bool { return condition != nil && *condition != value }
	needsObject := c.GenerationNotMatch != nil || c.MetagenerationMatch != nil || c.MetagenerationNotMatch != nil
	switch {
	case o.Generation == 0 && needsObject:
		return PreconditionFailed.errorf("a precondition does not hold: the object does not exist")
	case isNot(c.GenerationMatch, o.Generation):
		return PreconditionFailed.errorf("a precondition does not hold: the generation is %d", o.Generation)
	case isNot(c.MetagenerationMatch, o.Metageneration):
		return PreconditionFailed.errorf("a precondition does not hold: the metageneration is %d", o.Metageneration)
	case is(c.GenerationNotMatch, o.Generation):
		return NotModified.errorf("the generation is still %d", o.Generation)
	case is(c.MetagenerationNotMatch, o.Metageneration):
		return NotModified.errorf("the metageneration is still %d", o.Metageneration)
	}
	return nil
}

// checkName refuses a name that Google does not take, or that a folder cannot hold as it is.
func checkName(name string) error {
	switch {
	case name == "":
		return Invalid.errorf("an object needs a name")
	case len(name) > MaxNameBytes:
		return Invalid.errorf("an object's name may have %d bytes, and this one has %d", MaxNameBytes, len(name))
	case !utf8.ValidString(name):
		return Invalid.errorf("the object name %q is not UTF-8", name)
	case strings.ContainsAny(name, "\x00\r\n"):
		return Invalid.errorf("the object name %q has a NUL, a carriage return or a line feed", name)
	}
	for part := range strings.SplitSeq(strings.TrimSuffix(name, "/"), "/") {
		switch {
		case part == "":
			return Invalid.errorf("an object is a file in a folder, so its name cannot begin with a slash or have two in a row, as %q does", name)
		case part == "." || part == "..":
			return Invalid.errorf("an object is a file in a folder, so its name cannot have the part %q, as %q does", part, name)
		case len(part) > maxPartBytes:
			return Invalid.errorf("an object is a file in a folder, so its name may have %d bytes between slashes, and %q has %d", maxPartBytes, name, len(part))
		case part == stagingName:
			return Invalid.errorf("the name %s is reserved for unfinished uploads", stagingName)
		}
	}
	return nil
}

// isPlaceholder reports whether a name stands for a folder.
func isPlaceholder(name string) bool { return strings.HasSuffix(name, "/") }
