package servermount

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/spec/mountopts"
)

func TestNoFlagOfAJobRedirectsItsMount(t *testing.T) {
	flags, unapplied := Flags([]mountopts.Flag{
		{Name: "custom-endpoint", Value: "x"}, {Name: "config-file", Value: "x"}, {Name: "log-severity", Value: "off"},
		{Name: "file-mode", Value: "600"}, {Name: "cache-dir", Value: "/c"}, {Name: "app-name"},
	})
	if want := []string{"--custom-endpoint=x", "--config-file=x", "--log-severity=off", "--app-name"}; !slices.Equal(unapplied, want) {
		t.Errorf("left out %v, want %v", unapplied, want)
	}
	want := slices.Concat(defaultFlags, []string{"--metadata-cache-ttl-secs=0", "--file-mode=600", "--cache-dir=/c"}, fixedFlags)
	if !slices.Equal(flags, want) {
		t.Errorf("got %v, want %v", flags, want)
	}
}

func TestAJobMayAskForACacheByItsOlderName(t *testing.T) {
	flags, _ := Flags([]mountopts.Flag{{Name: "stat-cache-ttl", Value: "1h"}})
	if slices.Contains(flags, "--metadata-cache-ttl-secs=0") {
		t.Errorf("%v overrides the job's flag", flags)
	}
}

func TestOnlyAFailedFlushCountsAsALostWrite(t *testing.T) {
	entry := func(message string) string { return `{"severity":"ERROR","message":"` + message + `"}` + "\n" }
	const (
		failed = "FlushFile: permission denied, over the limit"
		stale  = "FlushFile: stale NFS file handle, the file was clobbered"
		other  = "MkDir: file exists"
	)
	for output, want := range map[string]errorLog{
		`{"severity":"INFO","message":"Start"}`: {},
		entry(other):                            {last: other},
		entry(stale):                            {conflict: stale, last: stale},
		entry(failed) + entry(other):            {failedFlush: failed, last: other},
		"Error: unknown flag\n\n":               {last: "Error: unknown flag"},
	} {
		var got errorLog
		got.read(strings.NewReader(output))
		if got != want {
			t.Errorf("%s gives %+v, want %+v", output, got, want)
		}
	}
}

func TestTheRelayLendsTheTokenOnlyToItsGCSFuse(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer alive" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	for _, c := range []struct {
		token  string
		hasKey bool
		want   int
	}{{"alive", true, http.StatusOK}, {"alive", false, http.StatusForbidden}, {"ended", true, http.StatusForbidden}} {
		relay, err := newRelay(Server{Upstream: storageproxy.Upstream{Server: server.URL}, Token: c.token})
		if err != nil {
			t.Fatal(err)
		}
		request := httptest.NewRequest(http.MethodGet, "/storage/v1/b/b/o", nil)
		if c.hasKey {
			request.Header.Set("Authorization", "Bearer "+relay.key)
		}
		answer := httptest.NewRecorder()
		relay.ServeHTTP(answer, request)
		if answer.Code != c.want {
			t.Errorf("%+v: got the status %d", c, answer.Code)
		}
	}
}
