package agent

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestANodeNeedsItsTokenOnlyToJoin(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	n.stop()
	n.config.Token = ""
	n.start()
	equal(t, s.awaitHello(2).Process == s.awaitHello(1).Process, false)

	s.update(func() { s.credential = "" }) // The server forgets the node.
	s.goAway(0)
	n.failsWith("give --token to join again")
	n.config.Token = joinToken
	n.start()
	s.awaitHello(3)
	s.await("two joins", func() bool { return s.joins == 2 })
}

func TestAnAgentThatCannotServeSaysWhy(t *testing.T) {
	t.Parallel()
	for says, change := range map[string]func(*server, *node){
		"the token is not valid":   func(_ *server, n *node) { n.config.Token = "wrong" },
		"the name is taken":        func(s *server, _ *node) { s.update(func() { s.refusal = "the name is taken" }) },
		"must be a URL":            func(_ *server, n *node) { n.config.Server = "localhost:8080" },
		"--cpus must be":           func(_ *server, n *node) { n.config.CPUs = -1 },
		"--task-user no-such-user": func(_ *server, n *node) { n.config.TaskUser = "no-such-user" },
		"map the bucket b":         func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": "/no/such/folder"} },
		"name that with --ca-file": func(s *server, n *node) { n.config.Server = s.listen(httptest.NewTLSServer).URL },
		"--enforce-memory needs": func(s *server, n *node) {
			unprivileged(s, n)
			n.config.EnforceMemory = true
		},
		"another agent is already": func(s *server, n *node) {
			first := *n
			first.start()
			s.awaitHello(1)
		},
	} {
		t.Run(says, func(t *testing.T) {
			s := newServer(t)
			n := newNode(t, s)
			change(s, n)
			n.start().failsWith(says)
		})
	}
}

func TestAnAgentTrustsTheAuthorityThatItIsGiven(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, func(s *server, n *node) {
		secure := s.listen(httptest.NewTLSServer)
		n.config.Server = secure.URL
		n.config.CAFile = filepath.Join(t.TempDir(), "ca.pem")
		check(t, os.WriteFile(n.config.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644))
	})
	s.assign(script("echo over TLS")).prints("over TLS\n")
}

func TestAnAgentTriesEachServerInTurn(t *testing.T) {
	t.Parallel()
	var first *httptest.Server
	s, _ := connect(t, func(s *server, n *node) {
		first = s.listen(httptest.NewServer)
		n.config.Server = first.URL + ", " + s.url
	})
	wait, open := gate(t)
	a := s.assign(script("echo one; " + wait + "; echo two"))
	a.awaitOutput("one")
	first.Close()
	s.goAway(0)
	equal(t, s.awaitHello(2).Attempts, []model.AttemptID{a.id})
	open()
	a.prints("one\ntwo\n")
}

func TestReconnectPausesDoubleUpToTheLimit(t *testing.T) {
	t.Parallel()
	pauses := newReconnectPauses()
	for range 100 {
		ceiling := firstBackOff
		for range 10 {
			// The library computes with floats, so the lower bound may be off by a nanosecond.
			if pause := pauses.next(maxBackOff); pause < ceiling/2-time.Nanosecond || pause > ceiling {
				t.Fatalf("paused for %v, want from %v to %v", pause, ceiling/2, ceiling)
			}
			ceiling = min(2*ceiling, maxBackOff)
		}
		const lowered = 100 * time.Millisecond
		if pause := pauses.next(lowered); pause > lowered {
			t.Fatalf("paused for %v after the limit had dropped to %v", pause, lowered)
		}
		pauses.Reset()
	}
}

func TestReportsWaitForTheServerAndOutliveTheAgent(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	wait, open := gate(t)
	a := s.assign(script("echo $$; " + wait + "; seq 1 300000; exit 5"))
	a.pids()
	before := a.log(model.Stdout)
	s.goAway(http.StatusBadGateway)
	open()
	eventually(t, "the result to be spooled", func() bool { return n.hasSpooled(`"ended"`) })
	n.signal(syscall.SIGKILL)
	n.wait()
	n.start()
	s.comeBack()
	a.ends("EXIT_CODE", 5)
	equal(t, a.log(model.Stdout), before+numbers(300_000))
}

func TestNoReportIsLostOrDoubledByBrokenConnections(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	wait, open := gate(t)
	a := s.assign(script("seq 1 2000000; " + wait))
	for i := range 5 {
		s.await("more output", func() bool { return len(a.streams[model.Stdout]) > i*2<<20 })
		s.goAway(0)
		s.awaitHello(i + 2)
	}
	open()
	a.prints(numbers(2_000_000))
}

func TestWhatANodeSaysOfItself(t *testing.T) {
	t.Parallel()
	probed := filepath.Join(t.TempDir(), "devices.json")
	report := func(healthy string) {
		check(t, os.WriteFile(probed+".new", []byte(`[{"id": "d0", "resource": "example.com/fpga", "healthy": `+healthy+`}]`), 0o644))
		check(t, os.Rename(probed+".new", probed))
	}
	report("true")
	s, _ := connect(t, func(_ *server, n *node) {
		n.config.CPUs = 1.5
		n.config.Labels = map[string]string{"rack": "a"}
		n.config.DeviceProbe = "cat " + probed
		n.config.DeviceProbeInterval = shortLease / 20
	})
	hello := s.awaitHello(1)
	info := hello.Status.Info
	equal(t, hello.Protocol, agentproto.Version)
	equal(t, []any{info.CPUMilli, info.Address, info.Labels["rack"], info.MemoryMiB > 0}, []any{int64(1500), "127.0.0.1", "a", true})
	contains(t, info.Lacks[model.FeatureContainers], "cannot reach the container engine")

	s.await("a healthy device", func() bool { return len(s.status.Devices) == 1 && s.status.Devices[0].Healthy })
	report("false")
	s.await("its fault", func() bool { return !s.status.Devices[0].Healthy })
}

func TestANodeThatKeepsFailingToLaunchDrainsItself(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	work := filepath.Join(n.config.DataDir, workDir)
	check(t, os.Remove(work))
	check(t, os.WriteFile(work, nil, 0o644))
	for range 3 {
		equal(t, s.info().Fault, "")
		s.assign(script("true")).ends("NODE_FAULT", 0)
	}
	contains(t, s.info().Fault, "3 tasks in a row", "make the task's folder")

	check(t, os.Remove(work))
	s.await("the fault to clear by itself", func() bool { return s.status.Info.Fault == "" })
	s.assign(script("echo repaired")).prints("repaired\n")
}

func TestANodeGivesBackTheTasksThatItHasNoFileDescriptorsFor(t *testing.T) {
	t.Parallel()
	const maxTasks = 100
	s, _ := connect(t, func(_ *server, n *node) {
		n.wrapper = fmt.Sprintf(`ulimit -n %d; exec "$@"`, 2*maxTasks*runner.FilesPerScript)
	})
	equal(t, s.info().MaxTasks, maxTasks)
	var running []*attempt
	for range maxTasks {
		running = append(running, s.assign(script("echo $$; exec sleep 600")))
	}
	for range 300 {
		s.assign(script("true")).ends("UNUSED", 0)
	}
	contains(t, s.info().Fault, "open files is enough for 100 tasks")
	for _, a := range running {
		a.pids()
		a.stop(model.StopCancelled)
		a.ends("CANCELLED", 0)
	}
	equal(t, s.info().Fault, "")
}
