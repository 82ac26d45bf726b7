package cli

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// flakyServer fails with each of its errors in turn, and then answers. It keeps the sizes of the bodies that have reached it.
type flakyServer struct {
	failures []error
	received []int64
}

func (f *flakyServer) RoundTrip(request *http.Request) (*http.Response, error) {
	var failure error
	if len(f.failures) > 0 {
		failure, f.failures = f.failures[0], f.failures[1:]
	}
	var size int64
	if request.Body != nil {
		defer request.Body.Close()
	}
	if neverSent(failure) {
		return nil, failure
	}
	if request.Body != nil {
		size, _ = io.Copy(io.Discard, request.Body)
	}
	f.received = append(f.received, size)
	if failure != nil {
		return nil, failure
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

func TestARelayResendsOnlyWhatIsSafe(t *testing.T) {
	refused := &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	const large = maxHeldBytes + 1
	for _, c := range []struct {
		name, method string
		size         int
		failures     []error
		received     []int64
		isAnswered   bool
	}{
		{"a small body waits for the server", "POST", 5, []error{refused, refused}, []int64{5}, true},
		{"a streamed body waits for the server", "PUT", large, []error{refused}, []int64{large}, true},
		{"a read is repeated", "GET", 0, []error{io.EOF, refused}, []int64{0, 0}, true},
		{"a write that may have arrived is not", "POST", 5, []error{refused, io.EOF}, []int64{5}, false},
		{"nor is the rest of a stream", "GET", large, []error{io.EOF}, []int64{large}, false},
	} {
		flaky := &flakyServer{failures: c.failures}
		request, _ := http.NewRequest(c.method, "https://storage.googleapis.com/b/o", strings.NewReader(strings.Repeat("x", c.size)))
		request.GetBody = nil // A request that has come from a client has none.
		_, err := relay{&sender{servers: []server{{url: "http://candor", transport: flaky}}}}.RoundTrip(request)
		if (err == nil) != c.isAnswered || !slices.Equal(flaky.received, c.received) {
			t.Errorf("%s: the server got %v, and the error is %v", c.name, flaky.received, err)
		}
	}
}

func TestRelayHoldsBackTheBodyOfARefusedUpload(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer refusing.Close()
	direct := &sender{servers: []server{{url: refusing.URL, transport: newTransport()}}}
	body := &streamedBody{source: io.NopCloser(strings.NewReader("content"))}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/upload", body)
	request.Header.Set("Expect", "100-continue")

	response, err := direct.relay(forREST).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusForbidden || body.hasBegun.Load() {
		t.Errorf("the answer is %s, and the body was read: %t", response.Status, body.hasBegun.Load())
	}
}
