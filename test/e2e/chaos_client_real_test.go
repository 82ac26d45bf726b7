//go:build real

package e2e

import (
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/candor-batch/candor/test/rig"
)

// requests counts those of one command that the server has not refused.
type requests struct {
	accepted   int
	unanswered int // Each may have taken effect, or may still do so when its wire is restored.
}

// possible is how many of the requests can have taken effect at most.
func (r requests) possible() int { return r.accepted + r.unanswered }

// chaosCall is a request that may be repeated.
type chaosCall struct {
	method, path, body string
	header             map[string]string
	// takes is how long the body is drawn out, so that faults can strike within it.
	takes time.Duration
}

// chaosReply is the answer to a call.
type chaosReply struct {
	status int
	header http.Header
	text   string
	tries  int // This matters for a call that is not idempotent.
}

var shortTimeoutClient = &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{}}

// send repeats a call, at one server after the other, until it is answered.
func (a *arena) send(call chaosCall) (reply chaosReply) {
	rig.Eventually(a.t, call.method+" "+call.path+" is answered", func() bool {
		reply.tries++
		server := a.clients[(reply.tries+len(call.path))%2].Address
		request := rig.Must(http.NewRequest(call.method, "http://"+server+call.path, strings.NewReader(call.body)))
		if call.takes > 0 {
			request.Body = io.NopCloser(drawOut(call.body, call.takes))
		}
		request.Header.Set("Authorization", "Bearer "+a.token)
		for name, value := range call.header {
			request.Header.Set(name, value)
		}
		response, err := shortTimeoutClient.Do(request)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		reply.status = response.StatusCode
		reply.header = response.Header
		reply.text = string(text)
		if reply.status == http.StatusInternalServerError {
			a.t.Errorf("%s %s: %s", call.method, call.path, reply.text)
		}
		return err == nil && reply.status < http.StatusTooManyRequests
	})
	return reply
}

func (a *arena) sendUntilAnswered(method, path, body string) (status int, answer string) {
	reply := a.send(chaosCall{method: method, path: path, body: body})
	return reply.status, reply.text
}

// ask sends a command for a job and counts it. The server may refuse it only for the job's state.
func (a *arena) ask(j *trackedJob, command, body string, sent *requests) (isAccepted bool) {
	reply := a.send(chaosCall{method: http.MethodPost, path: "/candor" + j.path() + ":" + command, body: body})
	sent.unanswered += reply.tries - 1
	if reply.status == http.StatusOK {
		sent.accepted++
		return true
	}
	if !strings.Contains(reply.text, "FAILED_PRECONDITION") {
		a.t.Errorf("the %s of %s was refused, and not for the job's state: %s", command, j.id, reply.text)
	}
	return false
}

// commandLine is for running the program's own client, through the wires that the faults cut.
func (a *arena) commandLine(j *trackedJob) rig.Client {
	return rig.Client{
		T: a.t, URL: "http://" + a.clients[0].Address + ",http://" + a.clients[1].Address, Token: a.token,
		Project: j.projectName(), Location: j.location,
	}
}

const pieceBytes = 16 << 10

// slowReader gives its text in pieces, with a pause before each.
type slowReader struct {
	rest  string
	pause time.Duration
}

// drawOut returns a reader that takes about that long over a text.
func drawOut(text string, takes time.Duration) io.Reader {
	return &slowReader{rest: text, pause: takes / time.Duration(len(text)/pieceBytes+1)}
}

func (r *slowReader) Read(buffer []byte) (int, error) {
	if r.rest == "" {
		return 0, io.EOF
	}
	time.Sleep(r.pause)
	count := copy(buffer, r.rest[:min(pieceBytes, len(r.rest))])
	r.rest = r.rest[count:]
	return count, nil
}
