package storageproxy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func clientOf(t *testing.T, servers string) *Client {
	e := must(New(Upstream{Server: servers}))
	t.Cleanup(e.Close)
	return e.Client("attempt")
}

// fetch returns the answer's body, or the error.
func fetch(t *testing.T, c *Client, body io.Reader) string {
	var text []byte
	err := c.Retry(t.Context(), func() error {
		response, err := c.Do(must(http.NewRequestWithContext(t.Context(), http.MethodPost, ObjectPath("b", "a/b"), body)))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err = io.ReadAll(response.Body)
		return err
	})
	if err != nil {
		return err.Error()
	}
	return string(text)
}

func TestAClientTriesAgainOnlyWhileItsServerIsAway(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	const worked = "Bearer attempt /storage/v1/b/b/o/a%2Fb"
	for name, c := range map[string]struct {
		first http.HandlerFunc
		want  string
	}{
		"a refusal":       {answer(http.StatusForbidden, `{"error": {"message": "no"}}`), "no"},
		"a busy server":   {answer(http.StatusServiceUnavailable, `{"error": {"message": "later"}}`), worked},
		"a proxy's page":  {answer(http.StatusNotFound, "<html>"), worked},
		"a proxy's limit": {answer(http.StatusRequestEntityTooLarge, "<html>"), "the server answered 413 Request Entity Too Large"},
		"a cut answer":    {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") }, worked},
		"a frozen server": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, worked},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			client := clientOf(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				if calls.Add(1) == 1 {
					c.first(w, r)
				} else {
					fmt.Fprint(w, r.Header.Get("Authorization"), " ", r.RequestURI)
				}
			}))
			if c.want == worked {
				client.stallTimeout = 200 * time.Millisecond
			}
			if got := fetch(t, client, nil); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAClientMovesOnToTheNextServerAndGivesUpInTheEnd(t *testing.T) {
	away := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	if got := fetch(t, clientOf(t, away+","+echo(t, "second")), nil); !strings.HasPrefix(got, "second") {
		t.Errorf("got %q", got)
	}
	client := clientOf(t, away)
	client.outageTimeout = time.Millisecond
	if got := fetch(t, client, nil); !strings.Contains(got, "could not reach the server") {
		t.Errorf("got %q", got)
	}
}

func TestAFileThatCannotBeReadIsNoOutage(t *testing.T) {
	if got := fetch(t, clientOf(t, echo(t, "server")), iotest.ErrReader(errors.New("bad disk"))); got != "bad disk" {
		t.Errorf("got %q", got)
	}
}
