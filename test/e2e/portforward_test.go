package e2e

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/candor-batch/candor/internal/client/attach"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/openapi/client"
	"github.com/candor-batch/candor/test/rig"
)

// echoServer prints its port. It sends back what it gets, and "bye" after the end of that.
const echoServer = `exec perl -MIO::Socket::INET -e '
	$| = 1; $SIG{CHLD} = "IGNORE";
	$server = IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 512) or die;
	print $server->sockport, "\n";
	while (1) {
		$client = $server->accept or next;
		if (!fork) { print $client $data while sysread $client, $data, 65536; print $client "bye"; exit }
		close $client;
	}'`

// startEcho runs echoServer as a job, and returns its port.
func startEcho(c rig.Client, id string) (port string) {
	c.Submit(id, rig.Job(echoServer))
	rig.Eventually(c.T, id+" listens", func() (isWhole bool) {
		port, isWhole = strings.CutSuffix(c.Logs(id), "\n")
		return isWhole
	})
	return port
}

// forwarded is a port-forward that runs.
type forwarded struct {
	*rig.Process
	address string
}

func forwardPort(c rig.Client, id, port string) forwarded {
	c.T.Helper()
	f, listens := tryForwardPort(c, id, port)
	if !listens {
		c.T.Fatalf("port-forward has exited: %s", f.Stderr())
	}
	return f
}

func tryForwardPort(c rig.Client, id, port string) (f forwarded, listens bool) {
	c.T.Helper()
	f.Process = rig.Launch(c.T, c.CLI("port-forward", id, "0:"+port))
	rig.Eventually(c.T, "port-forward listens", func() bool {
		f.address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(f.Stdout())
		return f.address != "" || f.Exited()
	})
	return f, f.address != ""
}

// exchange sends data and its end, and returns the whole answer.
func (f forwarded) exchange(data []byte) ([]byte, error) {
	return f.exchangeFrom(bytes.NewReader(data))
}

// exchangeFrom also fails if the sending has, since the kernel reports a reset only to the first call that meets it.
func (f forwarded) exchangeFrom(data io.Reader) ([]byte, error) {
	conn, err := net.Dial("tcp", f.address)
	if err != nil {
		return nil, err
	}
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(conn, data)
		sent <- errors.Join(err, conn.(*net.TCPConn).CloseWrite())
	}()
	defer conn.Close()
	answer, err := io.ReadAll(conn)
	if err != nil {
		return answer, err
	}
	return answer, <-sent
}

func (f forwarded) echoes() bool {
	answer, err := f.exchange([]byte("hi"))
	return err == nil && string(answer) == "hibye"
}

// hold opens a connection that has reached the task, and stays open.
func (f forwarded) hold(t *testing.T) net.Conn {
	t.Helper()
	conn := rig.Must(net.Dial("tcp", f.address))
	t.Cleanup(func() { _ = conn.Close() })
	rig.Must(conn.Write([]byte("x")))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatalf("%v\n%s", err, f.Stderr())
	}
	return conn
}

func wantReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a connection that was cut off has ended with %v, want a reset", err)
	}
}

func TestPortForwardCarriesManyConnectionsExactly(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	port := startEcho(ada, "echo")
	f := forwardPort(ada, "echo", port)

	var connections sync.WaitGroup
	for i := range 40 {
		connections.Go(func() {
			data := make([]byte, i*i*i*100) // The largest has 6 MB.
			_, _ = rand.Read(data)
			answer, err := f.exchange(data)
			if err != nil || !bytes.Equal(answer, append(data, "bye"...)) {
				t.Errorf("sent %d bytes, and got %d and %v\n%s", len(data), len(answer), err, f.Stderr())
			}
		})
	}
	connections.Wait()
	equal(t, "events", strings.Count(ada.Events("echo"), "Task 0 is entered by ada: port-forward to port "+port+"."), 1)
	contains(t, s.Do("audit"), "enterTask")

	ada.Do("cancel", "echo")
	exits(t, f.Wait(), 0, "The task has ended.")
	ada.Await("echo", model.JobCancelled)
	exits(t, ada.Try("", "port-forward", "echo", "0:"+port), 2, "has ended")
}

func TestPortForwardReachesNothingButItsTask(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	startEcho(ada, "own")
	service := rig.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer service.Close()
	servicePort := strconv.Itoa(service.Addr().(*net.TCPAddr).Port)
	for _, port := range []string{startEcho(ada, "neighbour"), servicePort} {
		f := forwardPort(ada, "own", port)
		if answer, _ := f.exchange(nil); len(answer) > 0 {
			t.Errorf("port %s has answered %q", port, answer)
		}
		rig.Eventually(t, "it says why", func() bool { return strings.Contains(f.Stderr(), "none of the task's processes listens on it") })
	}
}

func TestEnteringNeedsTheOwnersRightsForAsLongAsItLasts(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := member(s.Client, "ada", "lab")
	port := startEcho(ada, "echo")
	root := s.Client
	root.Project = "lab"
	startEcho(root, "admins")
	viewer, rival := ada, ada
	viewer.Token = s.NewToken("vic", "viewer", "lab")
	rival.Token = s.NewToken("eve", "admin", "rival")
	exits(t, viewer.Try("", "port-forward", "echo", "0:"+port), 2, "may not")
	exits(t, rival.Try("", "port-forward", "echo", "0:"+port), 2, "rival")
	exits(t, ada.Try("", "port-forward", "admins", "0:"+port), 2, "only such an admin may enter it")
	exits(t, ada.Try("", "port-forward", "echo", "--task", "1", "0:"+port), 2, "has no task 1")
	route := "/candor" + ada.JobPath("echo") + "/tasks/0:enter"
	refused(t, ada, http.MethodGet, route, "", http.StatusBadRequest, "WebSocket")
	fromPage := http.Header{"Authorization": {"Bearer " + ada.Token}, "Origin": {s.Direct}}
	_, response, _ := websocket.Dial(t.Context(), s.Direct+route, &websocket.DialOptions{HTTPHeader: fromPage}) //nolint:bodyclose // The library has closed it.
	equal(t, "a page's status", response.StatusCode, http.StatusForbidden)
	lacks(t, ada.Events("echo")+ada.Events("admins"), "entered")

	f := forwardPort(ada, "echo", port)
	conn := f.hold(t)
	s.Do("token", "revoke", "1")
	wantReset(t, conn)
	exits(t, f.Wait(), 2, "revoked")
}

func openStream(c rig.Client, id string, request stream.Request) (*stream.Conn, error) {
	api := rig.Must(client.NewClient(c.URL, client.WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+c.Token)
		return nil
	})))
	return attach.Open(c.T.Context(), api, model.JobName{Project: c.Project, Location: c.Location, ID: id}, 0, request)
}

func TestEachStreamOfStepsIsAudited(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	startEcho(s.Client, "echo")
	const runs = 12
	for range runs {
		// The record is made before the node answers, even if the job has no steps.
		if conn, err := openStream(s.Client, "echo", stream.Request{Steps: true}); err == nil {
			_ = conn.Close()
		}
	}
	equal(t, "events", strings.Count(s.Events("echo"), "steps from outside"), 10)
	equal(t, "entries", strings.Count(s.Do("audit"), "enterTask"), runs)
}

func TestPortForwardFollowsATaskToItsNextAttempt(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("flaky", rig.Job("echo started; exec sleep 600", "maxRetryCount: 1"))
	f := forwardPort(s.Client, "flaky", "8888")
	rig.Eventually(t, "it runs", func() bool { return strings.Contains(s.Logs("flaky"), "started") })
	s.Do("signal", "flaky", "TERM")
	rig.Eventually(t, "it goes on or exits", func() bool { return strings.Contains(f.Stderr(), "Forwarding again.") || f.Exited() })
	lacks(t, f.Stderr(), "has ended")
	s.Do("delete", "flaky")
	exits(t, f.Wait(), 0, "The task has ended.")
}

func TestABadRequestIsRefusedInWords(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	startEcho(s.Client, "echo")
	_, err := openStream(s.Client, "echo", stream.Request{Port: 70000})
	contains(t, fmt.Sprint(err), "a port is a number from 1 to 65535")
	lacks(t, s.Events("echo"), "entered")
}

func TestPortForwardWaitsForItsTaskAndSaysWhy(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Submit("late", rig.Job("sleep 600"))
	p := rig.Launch(t, s.CLI("port-forward", "late", "0:8888"))
	rig.Eventually(t, "it says why", func() bool { return p.Stderr() != "" })
	contains(t, p.Stderr(), "node")
	s.Agent("n1")
	rig.Eventually(t, "it forwards", func() bool { return strings.Contains(p.Stdout(), "to port 8888 of task 0") })
}

// fill writes until a connection takes no more, since nobody reads what comes back.
func fill(conn net.Conn) (written int) {
	for {
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		count, err := conn.Write(make([]byte, 1<<20))
		written += count
		if count == 0 && err != nil || written > 1<<30 {
			return written
		}
	}
}

func TestAStuckReaderHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node", "--node-lease", "3s")
	s.Agent("n1")
	f := forwardPort(s.Client, "echo", startEcho(s.Client, "echo"))
	stuck := f.hold(t)
	written := fill(stuck)
	if written > 1<<30 {
		t.Fatal("something on the way holds all that a stuck reader leaves unread")
	}

	// This task outlasts the lease, so it ends only if that is renewed.
	exits(t, s.Try(rig.Job("sleep 4; echo reported"), "submit", "--wait", "-"), 0, "reported")
	equal(t, "another connection works", f.echoes(), true)
	equal(t, "attempts", len(s.Attempts("echo")), 1)

	_ = stuck.(*net.TCPConn).CloseWrite()
	equal(t, "the bytes that come back in the end", int(rig.Must(io.Copy(io.Discard, stuck))), written+len("bye"))
}

func TestPortForwardGoesThroughAFollowerAndOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	leader, other, both := pair(t)
	both.URL = other.URL
	f := forwardPort(both, "echo", startEcho(both, "echo"))
	conn := f.hold(t)
	leader.Kill()
	wantReset(t, conn)
	rig.Eventually(t, "the new leader forwards", f.echoes)
	equal(t, "port-forward has exited", f.Exited(), false)
}

func TestStreamsReachTheTasksOfBothSupervisorsAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	command := s.AgentCommand("worker")
	agent := rig.Launch(t, command)
	old := forwardPort(s.Client, "old", startEcho(s.Client, "old"))
	conn := old.hold(t)

	agent.Signal(syscall.SIGUSR2)
	exits(t, agent.Wait(), 0)
	wantReset(t, conn)
	upgraded := rig.Again(command)
	upgraded.Path = rig.CopyOfProgram(t)
	rig.Launch(t, upgraded)
	rig.Eventually(t, "the retired supervisor forwards", old.echoes)
	equal(t, "the new one forwards", forwardPort(s.Client, "new", startEcho(s.Client, "new")).echoes(), true)
}
