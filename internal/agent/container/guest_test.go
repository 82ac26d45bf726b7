package container

import (
	"bytes"
	"io"
	"sync/atomic"
	"testing"

	"github.com/candor-batch/candor/internal/agent/guest"
)

func TestDockersWordsForAFailedStartGiveAShellsCodes(t *testing.T) {
	const opening = "OCI runtime exec failed: exec failed: unable to start container process: "
	for said, want := range map[string]guest.StartError{
		`exec: "x": executable file not found in $PATH: unknown`:    {Code: 127, Message: `cannot run "x": executable file not found in $PATH`},
		`exec: "./x": stat ./x: no such file or directory: unknown`: {Code: 127, Message: `cannot run "./x": stat ./x: no such file or directory`},
		`exec: "./x": permission denied`:                            {Code: 126, Message: `cannot run "./x": permission denied`},
		`something new`:                                             {Code: 126, Message: opening + "something new"},
	} {
		if got := explainStartFailure(opening + said + "\r\n"); *got != want {
			t.Errorf("%s: got %+v, want %+v", said, *got, want)
		}
	}
}

func TestOutputWaitsForItsReaderOnlyWhileItsGuestRuns(t *testing.T) {
	source, engine := io.Pipe()
	var hasExited atomic.Bool
	asked := make(chan struct{}, 1)
	output := readAhead(source, func() bool {
		answer := hasExited.Load()
		select {
		case asked <- struct{}{}:
		default:
		}
		return answer
	})
	data := bytes.Repeat([]byte("0123456789"), 200_000)
	handedOver := make(chan struct{})
	go func() {
		defer close(handedOver)
		_, _ = engine.Write(data)
		_ = engine.Close()
	}()
	<-asked
	if held := len(output.chunks); held > 2 {
		t.Errorf("%d chunks are held while the guest runs", held)
	}
	hasExited.Store(true)
	<-handedOver
	if got, err := io.ReadAll(output); !bytes.Equal(got, data) {
		t.Errorf("read %d of %d bytes (%v)", len(got), len(data), err)
	}
}
