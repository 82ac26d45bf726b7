package storageapi

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"mime/multipart"
	"strings"
)

// multipartUpload is a body that has a part with an object's resource, and then one with its content.
type multipartUpload struct {
	resource    objectFields
	contentType string
	content     io.Reader
}

// readMultipart reads a body as far as the start of its content.
func (r *request) readMultipart() (*multipartUpload, error) {
	boundary, err := boundaryOf(r.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	parts := multipart.NewReader(bufio.NewReaderSize(body, readBufferBytes), boundary)
	first, err := parts.NextRawPart()
	if err != nil {
		return nil, r.wire.blame(err)
	}
	resource, err := readLimited(blamed{first, r.wire}, maxJSONBytes)
	if err != nil {
		return nil, err
	}
	var upload multipartUpload
	if err := decodeJSON(resource, &upload.resource); err != nil {
		return nil, err
	}
	media, err := parts.NextRawPart()
	if err != nil {
		return nil, r.wire.blame(errNotTwoParts)
	}
	content, err := decodePart(media)
	if err != nil {
		return nil, err
	}
	upload.contentType = media.Header.Get("Content-Type")
	upload.content = blamed{io.MultiReader(content, &multipartEnd{parts, body}), r.wire}
	return &upload, nil
}

var errNotTwoParts = errors.New("a multipart upload has two parts, the object's resource and its content")

func decodePart(part *multipart.Part) (io.Reader, error) {
	switch encoding := strings.ToLower(part.Header.Get("Content-Transfer-Encoding")); encoding {
	case "", "binary", "8bit", "7bit":
		return part, nil
	case "base64":
		return base64.NewDecoder(base64.StdEncoding, part), nil
	default:
		return nil, unsupported("the Content-Transfer-Encoding %.100q", encoding)
	}
}

// multipartEnd has no bytes. It fails unless the body ends properly, so that no object is made from a damaged one.
type multipartEnd struct {
	parts *multipart.Reader
	body  io.Reader
}

func (e *multipartEnd) Read([]byte) (int, error) {
	// The reader wraps io.EOF if the closing boundary is missing.
	if _, err := e.parts.NextRawPart(); err != io.EOF {
		return 0, errNotTwoParts
	}
	// A gzip stream has its checksum at the end.
	_, err := readLimited(e.body, maxJSONBytes)
	return 0, cmp.Or(err, io.EOF)
}
