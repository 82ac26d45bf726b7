package runner

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
)

func TestACommandThatWasCutOffNeverSucceeds(t *testing.T) {
	const ended = "the task has ended"
	for name, c := range map[string]struct {
		result       guest.Result
		taskHasEnded bool
		want         stream.Exit
	}{
		"by itself":                    {guest.Result{Code: 3}, false, stream.Exit{Code: 3}},
		"by itself, as the task ends":  {guest.Result{}, true, stream.Exit{}},
		"by a signal of its own":       {guest.Result{Code: 143}, false, stream.Exit{Code: 143}},
		"by the task's signal":         {guest.Result{Code: 143}, true, stream.Exit{Code: 143, Reason: ended}},
		"with a trap that exits 0":     {guest.Result{WasDismissed: true}, true, stream.Exit{Code: 129, Reason: ended}},
		"with a container of the task": {guest.Result{Code: 137, Reason: "gone"}, false, stream.Exit{Code: 137, Reason: "gone"}},
	} {
		if got := exitOfGuest(c.result, c.taskHasEnded); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestABadRequestOrFrameForAGuestIsRefused(t *testing.T) {
	_, nulErr := guestArgs([][]byte{[]byte("a\x00b")})
	_, longErr := guestTerminal(&stream.Terminal{Type: strings.Repeat("x", 129)})
	_, controlErr := guestTerminal(&stream.Terminal{Type: "x\n"})
	for name, err := range map[string]error{
		"a NUL in an argument":        nulErr,
		"a long TERM":                 longErr,
		"a control character in TERM": controlErr,
		"a size out of range":         resizeGuest(nil, []byte(`{"rows": 70000}`)),
		"an unknown signal":           new(Attempt).signalGuest(nil, []byte(`"USR3"`)),
	} {
		if err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestOnlyTheCPUTimeOfAGuestInAPodIsKept(t *testing.T) {
	runnable := &pod.Process{Result: pod.Result{Usage: model.Usage{CPUTime: 5}}}
	visitor := &pod.Process{Result: pod.Result{Usage: model.Usage{CPUTime: 2}}}
	a := &Attempt{inSidecars: []*pod.Process{runnable, visitor}}
	a.forgetInSidecar(visitor)
	if total := a.cpuTimeOfSidecars(); total != 7 || len(a.inSidecars) != 1 {
		t.Errorf("%d processes are kept with the CPU time %d, want 1 with 7", len(a.inSidecars), total)
	}
}
