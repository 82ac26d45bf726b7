package contract

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// A later agent must understand the supervisors that are running now. If this test fails, raise
// Version, and keep the agent able to speak the old one.
func TestTheMessagesOfVersion1(t *testing.T) {
	attempt := model.AttemptID{Job: 1, Task: 2, Number: 3}
	state := State{Features: []model.Feature{"a"}, Lacks: map[model.Feature]string{"b": "why"}, Fault: "f", Warnings: []string{"w"}, MaxTasks: 9}
	const attemptText = `{"job":1,"task":2,"number":3}`
	const stateText = `{"features":["a"],"lacks":{"b":"why"},"fault":"f","warnings":["w"],"maxTasks":9}`
	for want, message := range map[string]any{
		`{"session":true}`:             Open{Session: true},
		`{"retire":true,"leave":true}`: Command{Retire: true, Leave: true},
		`{"version":1,"process":"p","fingerprint":"f","ending":true,"lease":"2s","error":"e"}`: Pulse{
			Version: Version, Process: "p", Fingerprint: "f", Ending: true, Lease: model.Duration(2 * time.Second), Error: "e",
		},
		`{"attempts":[` + attemptText + `],"logged":[{"attempt":` + attemptText + `,"seq":4}],"state":` + stateText + `,"busy":{"1":5}}`: Greeting{
			Attempts: []model.AttemptID{attempt}, Logged: []agentproto.LogMark{{Attempt: attempt, Seq: 4}}, State: state, Busy: Busy{1: 5},
		},
		`{"batch":6,"state":` + stateText + `,"busy":{"1":5},"done":true}`: Frame{Batch: 6, State: &state, Busy: Busy{1: 5}, Done: true},
		`{"welcome":{"lease":"2s","heartbeat":"1s"},"ack":6,"stop":[{"attempt":` + attemptText + `,"reason":"STALE"}],"devices":[]}`: Order{
			FromServer: agentproto.FromServer{
				Welcome: &agentproto.Welcome{Lease: model.Duration(2 * time.Second), Heartbeat: model.Duration(time.Second)},
				Ack:     6, Stop: []agentproto.Stop{{Attempt: attempt, Reason: model.StopStale}},
			},
			Devices: &[]model.DeviceReport{},
		},
	} {
		if got := wire(t, message); got != framed(want, "") {
			t.Errorf("sent %q, want %s", got, want)
		}
	}
	if got, want := wire(t, Frame{Batch: 1}, json.RawMessage("{}"), json.RawMessage("[]")), framed(`{"batch":1}`, "{},[]"); got != want {
		t.Errorf("sent %q, want %q", got, want)
	}
}

func framed(header, body string) string {
	prefix := binary.LittleEndian.AppendUint32(nil, uint32(len(header)))
	prefix = binary.LittleEndian.AppendUint32(prefix, uint32(len(body)))
	return string(prefix) + header + body
}

// wire returns the bytes that Send writes.
func wire(t *testing.T, header any, reports ...json.RawMessage) string {
	t.Helper()
	dir := datadir.Dir(t.TempDir())
	listener, err := dir.Listen(Socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	sender, err := dir.Dial(t.Context(), Socket)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(NewConn(sender.(*net.UnixConn)).Send(header, reports...), sender.Close()); err != nil {
		t.Fatal(err)
	}
	receiver, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer receiver.Close()
	text, err := io.ReadAll(receiver)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
