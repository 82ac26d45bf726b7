package storageapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// statusCancelled is Google's answer to the cancelling of an upload.
const statusCancelled = 499

func (a *API) startSession(r *request) (any, error) {
	var given objectFields
	if err := r.decode(&given); err != nil {
		return nil, err
	}
	target, err := r.uploadTarget(given, r.Header.Get("X-Upload-Content-Type"))
	if err != nil {
		return nil, err
	}
	length := r.Header.Get("X-Upload-Content-Length")
	size := numberOrUnknown(length)
	if size < 0 && length != "" {
		return nil, invalid("X-Upload-Content-Length must be a whole number that is not negative, not %.100q", length)
	}
	upload, err := r.bucket.StartUpload(r.Context(), target, size, holderOf(r.caller))
	if err != nil {
		return nil, err
	}
	id := a.sessions.seal(r.bucket.Name(), session{Upload: upload, Name: target.Name, Token: r.token})
	query := url.Values{"uploadType": {"resumable"}, "name": {target.Name}}
	if r.fields != nil {
		query.Set("fields", r.query.Get("fields"))
	}
	// Some clients take all that follows upload_id for the id.
	r.writer.Header().Set("Location", fmt.Sprintf("%s%s/b/%s/o?%s&upload_id=%s", r.origin, uploadPrefix, escape(r.bucket.Name()), query.Encode(), id))
	return empty(http.StatusOK), nil
}

// authorizeSession makes the request act with the token that has opened its upload.
func (a *API) authorizeSession(r *request) error {
	opened, err := a.sessions.open(r.path["bucket"], r.query.Get("upload_id"))
	if err != nil {
		return err
	}
	r.caller, err = a.Authorize(r.Context(), opened.Token, trust.WriteObjects, "")
	if errors.Is(err, model.Unauthenticated) {
		if _, ownErr := a.Authorize(r.Context(), r.token, trust.WriteObjects, ""); ownErr == nil {
			// A client that has a new token starts again after this status.
			return refuse(gone, "the token that has opened this upload is no longer valid; start the upload again")
		}
	}
	if err != nil {
		return err
	}
	r.token = opened.Token
	r.upload = opened.Upload
	r.path["object"] = opened.Name
	return a.checkObject(r.caller, r.path["bucket"], opened.Name)
}

// resume takes a chunk, says how far the upload has come, or cancels it.
func (a *API) resume(r *request) (any, error) {
	switch r.method {
	case http.MethodDelete:
		return empty(statusCancelled), a.Buckets.CancelUpload(r.Context(), r.upload)
	case http.MethodPut, http.MethodPost:
	default:
		return a.refuseRoute(r)
	}
	chunk, err := a.chunkOf(r)
	if err != nil {
		return nil, err
	}
	upload, err := a.Buckets.Append(r.Context(), r.upload, chunk)
	if err != nil {
		return nil, err
	}
	if upload.Object != nil {
		return r.resource(*upload.Object), nil
	}
	header := r.writer.Header()
	if upload.Received > 0 {
		header.Set("Range", fmt.Sprintf("bytes=0-%d", upload.Received-1))
	}
	// Some clients would take a 308 for a redirection.
	if r.Header.Get("X-GUploader-No-308") == "yes" {
		header.Set("X-HTTP-Status-Code-Override", "308")
		return empty(http.StatusOK), nil
	}
	return empty(http.StatusPermanentRedirect), nil
}

func (a *API) chunkOf(r *request) (buckets.Chunk, error) {
	chunk, err := parseContentRange(r.Header.Get("Content-Range"))
	if err != nil {
		return chunk, err
	}
	if err := addHeaderHashes(&chunk.Hashes, r.Header); err != nil {
		return chunk, err
	}
	if len(metadataIn(r.Header)) > 0 {
		return chunk, unsupported("%s headers after the start of an upload", metadataPrefix)
	}
	if length := r.bodyLength(); length != unknown && chunk.Length != unknown && length != chunk.Length {
		return chunk, invalid("the Content-Range has %d bytes, and the body %d", chunk.Length, length)
	}
	if chunk.Length == 0 {
		return chunk, nil
	}
	body, err := r.body()
	chunk.Data = a.transferOf(r, r.path["object"], body)
	return chunk, err
}
