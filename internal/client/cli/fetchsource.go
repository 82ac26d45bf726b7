package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// stallTimeout is how long a download may bring nothing before it is begun again where it was.
const stallTimeout = time.Minute

// openOutput asks the server for an output, from an offset on.
func (f *fetcher) openOutput(ctx context.Context, output model.TaskOutput, offset int64) (io.ReadCloser, error) {
	params := &client.DownloadOutputParams{Path: output.Path, Attempt: &output.Attempt}
	setRange := func(_ context.Context, request *http.Request) error {
		if offset > 0 {
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		}
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	response, err := retryUntilAnswered(ctx, f.app, func() (*http.Response, error) {
		response, err := f.api.DownloadOutput(ctx, f.job.project, f.job.location, f.job.id, output.Task, params, setRange)
		if err == nil && response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
			_, err = client.Read(response, nil)
		}
		return response, err
	})
	if err != nil {
		cancel()
		return nil, err
	}
	body := &stallWatcher{body: response.Body, cancel: cancel, timer: time.AfterFunc(stallTimeout, cancel)}
	if response.StatusCode == http.StatusOK { // A proxy may ignore the range.
		if _, err := io.CopyN(io.Discard, body, offset); err != nil {
			_ = body.Close()
			return nil, err
		}
	}
	return body, nil
}

// stallWatcher cancels a request whose answer has stopped coming.
type stallWatcher struct {
	body   io.ReadCloser
	cancel func()
	timer  *time.Timer
}

func (w *stallWatcher) Read(p []byte) (int, error) {
	w.timer.Reset(stallTimeout)
	defer w.timer.Stop()
	return w.body.Read(p)
}

func (w *stallWatcher) Close() error {
	defer w.cancel()
	w.timer.Stop()
	return w.body.Close()
}
