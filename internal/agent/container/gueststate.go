package container

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/containerd/errdefs"
)

// guestState is what the engine knows of a guest.
type guestState struct {
	Running  bool
	ExitCode int
	PID      int // as the engine sees it
}

// inspect makes its own request, because the library cannot read Podman's answer for a guest with detach keys.
func (g *Guest) inspect(timeout time.Duration) (state guestState, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://engine/exec/"+g.id+"/json", nil)
	if err != nil {
		return state, err
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return g.api().Dialer()(ctx) }
	transport := &http.Transport{DialContext: dial, DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return state, err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&state)
	case http.StatusNotFound:
		err = errdefs.ErrNotFound
	default:
		err = fmt.Errorf("it answers %s", response.Status)
	}
	return state, err
}

// hasExited is also true if the engine no longer knows the guest, or does not answer in time.
func (g *Guest) hasExited(timeout time.Duration) bool {
	state, err := g.inspect(timeout)
	return err != nil || !state.Running
}

// awaitExit reports false if ctx ends first.
func (g *Guest) awaitExit(ctx context.Context) bool {
	for pause := guestPollInterval; !g.hasExited(connectTimeout); pause = min(2*pause, time.Second) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
	return true
}
