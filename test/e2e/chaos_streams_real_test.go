//go:build real

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// echo is what came back of the bytes that a client has sent through a task.
type echo struct {
	command  string // exec or port-forward
	isPrefix bool   // All that came back was in its place.
	isWhole  bool
	// seemedWhole is set if exec has exited with 0, or the connection has ended without a reset.
	seemedWhole bool
}

func echoOf(command, want, got string, seemedWhole bool) echo {
	return echo{command: command, isPrefix: strings.HasPrefix(want, got), isWhole: got == want, seemedWhole: seemedWhole}
}

// streamTime is long enough for several faults to begin during a stream.
const streamTime = 2 * time.Second

// enterTask sends bytes through a task, by `candor exec` and `candor port-forward` at
// once. It reports whether all came back. Streams last long enough to need no fault of their own.
func (a *arena) enterTask(j *trackedJob, _ disturber) bool {
	listen := fmt.Sprintf("(%s) > %[2]s 2> /dev/null & until [ -s %[2]s ]; do sleep 0.05; done; ", echoServer, a.records.File(j.name+".port"))
	if !a.startUrgent(j, listen+a.script(j, "true")) {
		return false
	}
	data := randomBytes(j.name, 1<<20) // This is several times a stream's window.
	j.echoes = make([]echo, 2)
	var both sync.WaitGroup
	both.Go(func() { j.echoes[0] = a.echoByExec(j, data) })
	both.Go(func() { j.echoes[1] = a.echoByPort(j, data) })
	both.Wait()
	return j.echoes[0].isWhole && j.echoes[1].isWhole
}

func (a *arena) echoByExec(j *trackedJob, data string) echo {
	command := a.commandLine(j).CLI("exec", j.id, "--", "cat")
	command.Stdin = drawOut(data, streamTime)
	result := rig.Run(a.t, command)
	return echoOf("exec", data, result.Stdout, result.Code == 0)
}

func (a *arena) echoByPort(j *trackedJob, data string) echo {
	var answer []byte
	seemedWhole := false
	// A task that was requeued meanwhile may have emptied the file, and port-forward may find no server.
	if port := a.records.Lines(j.name + ".port"); len(port) > 0 {
		f, listens := tryForwardPort(a.commandLine(j), j.id, port[0])
		defer f.Stop()
		if listens {
			var err error
			answer, err = f.exchangeFrom(drawOut(data, streamTime))
			seemedWhole = err == nil
		}
	}
	return echoOf("port-forward", data+"bye", string(answer), seemedWhole)
}

// streams checks that a stream has passed its bytes exactly, or has said that it was cut off.
func (c *checker) streams(j *trackedJob, e evidence) {
	// A task that is stopped closes its own end of a connection in good order.
	hasRunThrough := len(e.attempts) == 1 && e.attempts[0].State == model.TaskSucceeded
	for _, echo := range j.echoes {
		switch {
		case !echo.isPrefix:
			c.violated(j, "%s has changed, dropped or repeated bytes", echo.command)
		case echo.isWhole:
			c.prove(provedWholeStream)
		case !echo.seemedWhole:
			c.prove(provedCutStream)
		case echo.command == "exec" || hasRunThrough:
			c.violated(j, "%s was cut off in silence", echo.command)
		}
	}
}

func TestTheCheckerJudgesAStream(t *testing.T) {
	for name, test := range map[string]struct {
		echo  echo
		state model.TaskState
		want  string
	}{
		"whole":                  {echoOf("exec", "abc", "abc", true), model.TaskSucceeded, ""},
		"cut off":                {echoOf("exec", "abc", "ab", false), model.TaskSucceeded, ""},
		"closed by a dying task": {echoOf("port-forward", "abc", "ab", true), model.TaskFailed, ""},
		"a byte dropped":         {echoOf("exec", "abc", "ac", false), model.TaskFailed, "changed, dropped or repeated"},
		"exit code 0":            {echoOf("exec", "abc", "ab", true), model.TaskFailed, "in silence"},
		"no reset":               {echoOf("port-forward", "abc", "ab", true), model.TaskSucceeded, "in silence"},
	} {
		c := &checker{}
		c.streams(&trackedJob{echoes: []echo{test.echo}}, evidence{attempts: []model.Attempt{{State: test.state}}})
		c.expect(t, name, test.want)
	}
}
