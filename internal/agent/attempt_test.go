package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"go.yaml.in/yaml/v4"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// attempt holds the reports that the test's server has received for one attempt.
type attempt struct {
	server   *server
	id       model.AttemptID
	seq      int
	streams  map[model.Stream][]byte
	events   []string
	barriers []int
	images   []model.ResolvedImage
	usage    model.Usage // so far
	outcome  *model.Outcome
}

type assignment = agentproto.Assignment

var jobNumbers atomic.Int64

// newAssignment makes an assignment of a new job from a task's spec in YAML.
func newAssignment(tb testing.TB, spec string) assignment {
	tb.Helper()
	return assignment{Attempt: model.AttemptID{Job: jobNumbers.Add(1)}, JobID: "job", JobUID: "job-uid", TaskCount: 1, NodeCount: 1,
		Spec: encode(tb, spec, new(batchpb.TaskSpec)), MaxLogBytes: 64 << 20}
}

func encode(tb testing.TB, text string, message proto.Message) []byte {
	tb.Helper()
	var tree any
	check(tb, yaml.Unmarshal([]byte(text), &tree))
	encoded, err := json.Marshal(tree)
	check(tb, err)
	check(tb, protojson.Unmarshal(encoded, message))
	encoded, err = proto.Marshal(message)
	check(tb, err)
	return encoded
}

// script returns the spec of a task with one script.
func script(text string) string {
	return "runnables: [{script: {text: " + strconv.Quote(text) + "}}]\n"
}

func (s *server) assign(spec string, changes ...func(*assignment)) *attempt {
	s.tb.Helper()
	task := newAssignment(s.tb, spec)
	for _, change := range changes {
		change(&task)
	}
	a := &attempt{server: s, id: task.Attempt, streams: map[model.Stream][]byte{}}
	s.update(func() { s.attempts[a.id] = a })
	s.send(agentproto.FromServer{Assign: []assignment{task}})
	return a
}

func (a *attempt) record(report agentproto.Report) {
	if report.Seq <= a.seq {
		return
	}
	if report.Seq != a.seq+1 || a.outcome != nil {
		a.server.tb.Errorf("report %d follows report %d and the outcome %+v", report.Seq, a.seq, a.outcome)
	}
	a.seq = report.Seq
	switch {
	case report.Log != nil:
		a.streams[report.Log.Stream] = append(a.streams[report.Log.Stream], report.Log.Data...)
	case report.Event != nil:
		a.events = append(a.events, report.Event.Type+" "+report.Event.Description)
	case report.Barrier != nil:
		a.barriers = append(a.barriers, *report.Barrier)
	case report.Image != nil:
		a.images = append(a.images, *report.Image)
	case report.Usage != nil:
		a.usage = *report.Usage
	case report.Ended != nil:
		a.outcome = report.Ended
	}
}

func (a *attempt) stop(reason model.StopReason) {
	a.server.send(agentproto.FromServer{Stop: []agentproto.Stop{{Attempt: a.id, Reason: reason}}})
}

func (a *attempt) log(stream model.Stream) string {
	a.server.mu.Lock()
	defer a.server.mu.Unlock()
	return string(a.streams[stream])
}

func (a *attempt) awaitOutput(text string) {
	a.server.tb.Helper()
	a.awaitLog(model.Stdout, text)
}

func (a *attempt) awaitLog(stream model.Stream, text string) {
	a.server.tb.Helper()
	found := false
	a.server.await("the output "+text, func() bool {
		found = bytes.Contains(a.streams[stream], []byte(text))
		return found || a.outcome != nil
	})
	if !found {
		a.server.tb.Fatalf("the attempt ended with %+v and without %q\n%.2000s", *a.outcome, text, a.log(model.Stderr))
	}
}

// pids waits for a first line of output that lists process ids.
func (a *attempt) pids() (pids []int) {
	a.server.tb.Helper()
	a.awaitOutput("\n")
	line, _, _ := strings.Cut(a.log(model.Stdout), "\n")
	for word := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(word)
		check(a.server.tb, err)
		pids = append(pids, pid)
	}
	return pids
}

// ends waits for the outcome, and compares its cause or stop reason, and its exit code.
func (a *attempt) ends(why string, exitCode int) model.Outcome {
	tb := a.server.tb
	tb.Helper()
	a.server.await("the attempt's end", func() bool { return a.outcome != nil })
	if o := a.outcome; string(o.Cause)+string(o.Stopped) != why || o.ExitCode != exitCode {
		tb.Fatalf("outcome %+v, want %q and %d\n%.2000s%.2000s", *o, why, exitCode, a.log(model.Stderr), a.log(model.Notice))
	}
	return *a.outcome
}

// prints waits for success, and compares the standard output.
func (a *attempt) prints(want string) {
	a.server.tb.Helper()
	a.ends("", 0)
	equal(a.server.tb, a.log(model.Stdout), want)
}

// state returns a process's state letter from /proc, or "" once it is dead.
func state(pid int) string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if _, rest, _ := strings.Cut(string(stat), ") "); rest != "" && rest[0] != 'Z' {
		return rest[:1]
	}
	return ""
}

func wantGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if state(pid) != "" {
			t.Errorf("process %d is still there", pid)
		}
	}
}

// awaitStates waits until each process is in one of the states in letters, where "-" stands for dead.
func awaitStates(t *testing.T, pids []int, letters string) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprintf("process %d to be in a state of %s", pid, letters), func() bool {
			return strings.Contains(letters, cmp.Or(state(pid), "-"))
		})
	}
}
