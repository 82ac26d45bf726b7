package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

const (
	// uploadStallTimeout is how long an upload may go without moving a byte, as it does when its server is frozen.
	uploadStallTimeout    = 2 * time.Minute
	maxStorageAnswerBytes = 64 << 10
)

// storedObject is the part of the storage API's description of an object that tells whether it is a given archive.
type storedObject struct {
	Size   int64  `json:"size,string"`
	CRC32C string `json:"crc32c"`
}

// storeArchive sends an archive unless the bucket has it. An object of its name with other content is replaced.
func (a *app) storeArchive(ctx context.Context, packed *archive, object model.Object) error {
	renew := func() (storedObject, error) { return a.renewObject(ctx, object) }
	stored, err := renew()
	if isTransient(err) {
		stored, err = retryUntilAnswered(ctx, a, renew)
	}
	if err == nil && stored == (storedObject{Size: packed.size, CRC32C: packed.crc32c}) {
		return nil
	}
	if err == nil || refusedAs(err, "NOT_FOUND") {
		progress := a.startTransfer("Uploading", packed.size)
		defer progress.end()
		_, err = retryUntilAnswered(ctx, a, func() (storedObject, error) { return a.sendArchive(ctx, packed, object, progress) })
	}
	if err != nil {
		return fmt.Errorf("upload to gs://%s: %w", object.Bucket, err)
	}
	return nil
}

// renewObject describes an object. It does so by an empty change, which keeps the server
// from removing an old upload as unused just before its new job arrives.
func (a *app) renewObject(ctx context.Context, object model.Object) (storedObject, error) {
	path := "/storage/v1/b/" + url.PathEscape(object.Bucket) + "/o/" + url.PathEscape(object.Name)
	request, err := http.NewRequestWithContext(ctx, http.MethodPatch, path, strings.NewReader("{}"))
	if err != nil {
		return storedObject{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	return a.callStorage(request)
}

func (a *app) sendArchive(ctx context.Context, packed *archive, object model.Object, progress *transfer) (storedObject, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(uploadStallTimeout, func() { cancel(errors.New("it has stopped taking the upload")) })
	defer stall.Stop()

	path := "/upload/storage/v1/b/" + url.PathEscape(object.Bucket) + "/o?uploadType=media&name=" + url.QueryEscape(object.Name)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, path, nil)
	if err != nil {
		return storedObject{}, err
	}
	request.Header.Set("Content-Type", "application/zstd")
	request.Header.Set("X-Goog-Hash", "crc32c="+packed.crc32c)
	request.ContentLength = packed.size
	request.GetBody = func() (io.ReadCloser, error) { // The sender calls this for each server that it tries.
		progress.set(0)
		content := io.NewSectionReader(packed.file, 0, packed.size)
		return io.NopCloser(io.TeeReader(content, io.MultiWriter(progress, stallReset{stall}))), nil
	}
	return a.callStorage(request)
}

// stallReset puts a timer back whenever bytes are written to it.
type stallReset struct{ timer *time.Timer }

func (s stallReset) Write(data []byte) (int, error) {
	s.timer.Reset(uploadStallTimeout)
	return len(data), nil
}

// callStorage sends a request that is answered with an object's description.
func (a *app) callStorage(request *http.Request) (storedObject, error) {
	response, err := a.sender.Do(request)
	if err != nil {
		return storedObject{}, err
	}
	defer response.Body.Close()
	var answer struct {
		storedObject
		Error struct{ Message string }
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxStorageAnswerBytes)).Decode(&answer)
	if response.StatusCode == http.StatusOK {
		return answer.storedObject, err
	}
	refusal := &client.APIError{Code: response.StatusCode, Message: cmp.Or(answer.Error.Message, "the answer was HTTP "+response.Status)}
	// The storage API's errors are Google's, which lack the status by which this package knows an answer of Candor's.
	switch {
	case response.StatusCode == http.StatusRequestEntityTooLarge && answer.Error.Message == "":
		refusal.Status = "INVALID_ARGUMENT"
		refusal.Message += "; a proxy in front of the server limits the size of requests"
	case answer.Error.Message == "":
	case response.StatusCode == http.StatusNotFound:
		refusal.Status = "NOT_FOUND"
	default:
		refusal.Status = "UNKNOWN"
	}
	return storedObject{}, refusal
}
