package workdir

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"

	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/model"
)

// Storage is the server's storage API with one attempt's token. A *storageproxy.Client is one.
type Storage interface {
	Do(*http.Request) (*http.Response, error)
	Retry(ctx context.Context, call func() error) error
}

const maxDescriptionBytes = 64 << 10

var errTooLarge = fmt.Errorf("it is larger than the limit of %s", model.FormatBytes(model.MaxArchiveBytes))

// currentGeneration also shows that the attempt may read the object.
func currentGeneration(ctx context.Context, storage Storage, object model.Object) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, storageproxy.ObjectPath(object.Bucket, object.Name), nil)
	if err != nil {
		return 0, err
	}
	var description struct {
		Generation int64 `json:"generation,string"`
	}
	err = storage.Retry(ctx, func() error {
		response, err := storage.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return json.NewDecoder(io.LimitReader(response.Body, maxDescriptionBytes)).Decode(&description)
	})
	return description.Generation, err
}

// replacedError is an upload whose content does not have the digest in its name.
type replacedError struct{ etag string }

func (replacedError) Error() string {
	return "it was replaced or damaged after it was uploaded, so it is not the folder that the job was submitted with; upload that again"
}

// download copies an archive into an empty file, and returns its size. After an outage it goes on where it has stopped.
// The version with wrongETag, if there is one, is known to be a replacement, and is not sent again.
func download(ctx context.Context, storage Storage, key cacheKey, wrongETag string, file *os.File) (size int64, err error) {
	path := storageproxy.ObjectPath(key.object.Bucket, key.object.Name) + "?alt=media"
	if key.generation != 0 {
		path += "&ifGenerationMatch=" + strconv.FormatInt(key.generation, 10)
	}
	digest := sha256.New()
	var etag string
	err = storage.Retry(ctx, func() error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
		if err != nil {
			return err
		}
		request.Header.Set("Accept-Encoding", "gzip") // Neither the server nor the transport may then change the bytes.
		if wrongETag != "" {
			request.Header.Set("If-None-Match", wrongETag)
		}
		if size > 0 {
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", size))
		}
		response, err := storage.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusNotModified {
			return replacedError{wrongETag}
		}
		if response.StatusCode != http.StatusPartialContent { // A proxy may have dropped the range.
			size = 0
			digest.Reset()
			etag = response.Header.Get("ETag")
		}
		if size+response.ContentLength > model.MaxArchiveBytes {
			return errTooLarge
		}
		rest := io.LimitReader(response.Body, model.MaxArchiveBytes+1-size)
		copied, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(file, size), digest), rest)
		size += copied
		return err
	})
	promised := key.object.UploadDigest()
	switch {
	case err != nil:
		return 0, err
	case size > model.MaxArchiveBytes:
		return 0, errTooLarge
	case promised != nil && !bytes.Equal(promised, digest.Sum(nil)):
		return 0, replacedError{etag}
	}
	return size, nil
}

func isRefusedWith(err error, status int) bool {
	refusal, ok := errors.AsType[*storageproxy.Refusal](err)
	return ok && refusal.Status == status
}
