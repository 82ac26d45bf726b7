package cli

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestOnlyASlowTransferShowsProgressAndInALogOnlyNowAndThen(t *testing.T) {
	var said strings.Builder
	a := &app{screen: newScreen(io.Discard, &said)}
	progress := a.startTransfer("Uploading", 4<<20)
	progress.nextShow = time.Now().Add(time.Hour)
	progress.add(1 << 20)
	progress.nextShow = time.Now()
	progress.add(1 << 20)
	progress.add(1 << 20)
	progress.end()
	progress.nextShow = time.Now()
	progress.set(4 << 20)
	if !strings.HasPrefix(said.String(), "Uploading: 50%, 2MiB of 4MiB, ") || strings.Count(said.String(), "\n") != 1 {
		t.Errorf("got %q", said.String())
	}
}
