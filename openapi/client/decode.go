package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// maxErrorBytes bounds what is read of a refusal, which need not be Candor's.
const maxErrorBytes = 1 << 20

// ErrIncomplete is the error of [Read] for an answer that began, but could not be read to its end.
var ErrIncomplete = errors.New("the server's answer broke off")

func (e *APIError) Error() string { return e.Message }

// Decode reads and closes the response to a call of [Client]:
//
//	job, err := client.Decode[client.Job](c.GetJob(ctx, "default", "local", "train"))
//
// Any status but 200 is an [*APIError]. Its Status is empty if the answer was
// not one of Candor's, such as a proxy's error page.
func Decode[T any](response *http.Response, err error) (T, error) {
	var value T
	body, err := Read(response, err)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("read the server's answer: %w", err)
	}
	return value, nil
}

// Read is Decode for the bytes themselves.
func Read(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(response.ContentLength, 0), 16<<20)+bytes.MinRead))
	if _, err := body.ReadFrom(response.Body); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	return body.Bytes(), nil
}

func refusal(response *http.Response) *APIError {
	var body ErrorBody
	err := json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&body)
	if err != nil || body.Error.Status == "" {
		return &APIError{Code: response.StatusCode, Message: "the answer was HTTP " + response.Status + ", and not one of Candor's"}
	}
	return &body.Error
}
