package storageapi

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
)

// recheckInterval is how long a request's upload goes on before its rights are looked at again.
const recheckInterval = 5 * time.Second

func (a *API) insertObject(r *request) (any, error) {
	kind := cmp.Or(r.query.Get("uploadType"), r.Header.Get("X-Goog-Upload-Protocol"))
	if kind == "" && strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/related") {
		kind = "multipart"
	}
	switch kind {
	case "media", "":
		return a.uploadMedia(r)
	case "multipart":
		return a.uploadMultipart(r)
	case "resumable":
		return a.startSession(r)
	}
	return nil, unsupported("uploadType=%.100q", kind)
}

func (a *API) uploadMedia(r *request) (any, error) {
	target, err := r.uploadTarget(nil, r.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	body, err := r.body()
	if err != nil {
		return nil, err
	}
	return a.write(r, target, r.bodyLength(), body)
}

// bodyLength is that of the decoded body, or unknown.
func (r *request) bodyLength() int64 {
	if r.Header.Get("Content-Encoding") != "" {
		return unknown
	}
	return r.ContentLength
}

func (a *API) uploadMultipart(r *request) (any, error) {
	upload, err := r.readMultipart()
	if err != nil {
		return nil, err
	}
	target, err := r.uploadTarget(upload.resource, upload.contentType)
	if err != nil {
		return nil, err
	}
	return a.write(r, target, unknown, upload.content)
}

func (a *API) write(r *request, target buckets.Target, size int64, content io.Reader) (any, error) {
	o, err := r.bucket.Write(r.Context(), target, size, a.transferOf(r, target.Name, content))
	return r.resource(o), err
}

// targetOf describes the object that a request makes.
func (r *request) targetOf(name string, given objectFields) (target buckets.Target, err error) {
	if err := given.checkSupported(); err != nil {
		return target, err
	}
	target.Name = name
	target.Attrs, err = given.patch(buckets.Attrs{})
	if err != nil {
		return target, err
	}
	target.Hashes, err = given.hashes()
	if err != nil {
		return target, err
	}
	target.If, err = r.changeConditions(name)
	return target, err
}

// uploadTarget adds what an upload may say in its query and its headers.
func (r *request) uploadTarget(given objectFields, contentType string) (target buckets.Target, err error) {
	var name string
	if err := given.get("name", &name); err != nil {
		return target, err
	}
	name = cmp.Or(r.query.Get("name"), name)
	if name == "" {
		return target, refuse(missingValue, "the upload names no object; give the parameter name")
	}
	target, err = r.targetOf(name, given)
	if err != nil {
		return target, err
	}
	target.Attrs.ContentType = cmp.Or(target.Attrs.ContentType, contentType)
	target.Attrs.ContentEncoding = cmp.Or(r.query.Get("contentEncoding"), target.Attrs.ContentEncoding)
	if metadata := metadataIn(r.Header); len(metadata) > 0 {
		maps.Copy(metadata, target.Attrs.Metadata)
		target.Attrs.Metadata = metadata
	}
	err = addHeaderHashes(&target.Hashes, r.Header)
	return target, err
}

const metadataPrefix = "X-Goog-Meta-"

func metadataIn(header http.Header) map[string]string {
	metadata := map[string]string{}
	for name := range header {
		if key, found := strings.CutPrefix(name, metadataPrefix); found {
			metadata[strings.ToLower(key)] = header.Get(name)
		}
	}
	return metadata
}

// transferOf lets an upload take any time, for as long as its content arrives and its token is good.
func (a *API) transferOf(r *request, name string, content io.Reader) io.Reader {
	r.wire.renews = true
	return &rechecked{reader: content, checked: time.Now(), check: func() error {
		caller, err := a.Authorize(r.Context(), r.token, r.route.rule, "")
		if err != nil {
			return err
		}
		return a.checkObject(caller, r.path["bucket"], name)
	}}
}

// rechecked fails once its check refuses. An outage of the database does not end it.
type rechecked struct {
	reader  io.Reader
	check   func() error
	checked time.Time
}

func (c *rechecked) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if time.Since(c.checked) < recheckInterval {
		return n, err
	}
	if refused := c.check(); errors.Is(refused, model.Unauthenticated) || errors.Is(refused, model.PermissionDenied) {
		return 0, refused
	}
	c.checked = time.Now()
	return n, err
}
