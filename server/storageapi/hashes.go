package storageapi

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"strings"

	"github.com/candor-batch/candor/internal/control/buckets"
)

const hashHeader = "X-Goog-Hash"

func formatCRC32C(sum *uint32) string {
	if sum == nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, *sum))
}

// formatHashes writes the value of X-Goog-Hash.
func formatHashes(h buckets.Hashes) string {
	var sums []string
	if h.CRC32C != nil {
		sums = append(sums, "crc32c="+formatCRC32C(h.CRC32C))
	}
	if h.MD5 != nil {
		sums = append(sums, "md5="+base64.StdEncoding.EncodeToString(h.MD5))
	}
	return strings.Join(sums, ",")
}

// addHash adds a sum that a client has given, if it has given one. Two of one kind must agree.
func addHash(h *buckets.Hashes, kind, text string) error {
	if text == "" {
		return nil
	}
	sum, err := base64.StdEncoding.DecodeString(text)
	var agrees bool
	switch {
	case err == nil && kind == "md5" && len(sum) == md5.Size:
		agrees = h.MD5 == nil || bytes.Equal(h.MD5, sum)
		h.MD5 = sum
	case err == nil && kind == "crc32c" && len(sum) == crc32.Size:
		value := binary.BigEndian.Uint32(sum)
		agrees = h.CRC32C == nil || *h.CRC32C == value
		h.CRC32C = &value
	default:
		return invalid("the hash %.20s=%.100q is not a crc32c or md5 in base64", kind, text)
	}
	if !agrees {
		return invalid("the request gives two different %s hashes", kind)
	}
	return nil
}

// addHeaderHashes adds the sums in X-Goog-Hash and Content-MD5, which are those of the whole object.
func addHeaderHashes(h *buckets.Hashes, header http.Header) error {
	for _, line := range header.Values(hashHeader) {
		for item := range strings.SplitSeq(line, ",") {
			kind, text, _ := strings.Cut(strings.TrimSpace(item), "=")
			if err := addHash(h, strings.ToLower(kind), text); err != nil {
				return err
			}
		}
	}
	return addHash(h, "md5", header.Get("Content-MD5"))
}

// hashes returns the sums in an object's resource.
func (given objectFields) hashes() (h buckets.Hashes, err error) {
	for field, kind := range map[string]string{"crc32c": "crc32c", "md5Hash": "md5"} {
		var text string
		if err := given.get(field, &text); err != nil {
			return h, err
		}
		if err := addHash(&h, kind, text); err != nil {
			return h, err
		}
	}
	return h, nil
}
