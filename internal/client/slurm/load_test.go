package slurm

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/candor-batch/candor/openapi/client"
)

func TestAPageThatBreaksOffIsAskedForAgain(t *testing.T) {
	breakOff := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, `{"jobs": [`)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	refuse := func(code int, status string) func(http.ResponseWriter) {
		return func(w http.ResponseWriter) { http.Error(w, `{"error": {"status": "`+status+`"}}`, code) }
	}
	for name, c := range map[string]struct {
		fail     func(http.ResponseWriter)
		failures int32
		succeeds bool
	}{
		"it breaks off once":        {breakOff, 1, true},
		"it is unavailable twice":   {refuse(http.StatusServiceUnavailable, "UNAVAILABLE"), 2, true},
		"it breaks off every time":  {breakOff, 100, false},
		"the caller may not see it": {refuse(http.StatusForbidden, "PERMISSION_DENIED"), 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if calls.Add(1) <= c.failures {
					c.fail(w)
					return
				}
				_, _ = io.WriteString(w, `{"nextPageToken": "more"}`)
			}))
			defer server.Close()
			api, err := client.NewClient(server.URL)
			if err != nil {
				t.Fatal(err)
			}
			s := &session{ctx: t.Context(), api: api}
			page, err := s.readPage(&client.ListJobRecordsParams{})
			if succeeded := err == nil && page.NextPageToken == "more"; succeeded != c.succeeds {
				t.Errorf("got the page %+v and the error %v", page, err)
			}
		})
	}
}
