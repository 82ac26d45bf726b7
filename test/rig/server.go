package rig

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/store/pgtest"
)

// Server is a `candor serve`, with a client for it.
type Server struct {
	*Process
	Client
	Folder datadir.Dir
	// Direct is the server's own URL. Client.URL is a proxy that checks each answer against openapi.yaml.
	Direct string
	flags  []string
}

var hosts atomic.Int32

// Address returns a loopback address that no other test uses, so that a server finds
// its port free again after a restart.
func Address() string {
	n := hosts.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 64+os.Getpid()%128, n/250, 1+n%250)
}

// Start runs a server on a database of the tests' shared Postgres. Its local node
// has 4 CPUs, unless the flags say otherwise.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartEmbedded(t, append([]string{"--database-url", pgtest.URL(t)}, flags...)...)
}

// Peer runs another server, with a data folder of its own, on the same database.
func (s *Server) Peer(flags ...string) *Server {
	s.T.Helper()
	return StartEmbedded(s.T, append([]string{"--database-url", s.Database()}, flags...)...)
}

// Database returns the database URL of a server that was started by Start.
func (s *Server) Database() string { return s.flags[slices.Index(s.flags, "--database-url")+1] }

// StartEmbedded runs a server that starts a Postgres of its own.
func StartEmbedded(t testing.TB, flags ...string) *Server {
	t.Helper()
	return StartIn(t, t.TempDir(), flags...)
}

// StartIn runs a server on a data folder that may have been used.
func StartIn(t testing.TB, folder string, flags ...string) *Server {
	t.Helper()
	s := &Server{Folder: datadir.Dir(folder), Client: Client{T: t, Project: "default", Location: "local"}}
	s.flags = append([]string{"serve", "--data-dir", string(s.Folder), "--listen", Address() + ":0", "--local-cpus", "4", "--local-memory-mib", "8000"}, flags...)
	t.Cleanup(s.cleanUp)
	s.Restart()
	_, address, _ := strings.Cut(s.Direct, "//")
	s.flags = append(s.flags, "--listen", address) // A restart uses the same port.
	s.URL = validatingProxy(t, s.Direct)
	s.Token = Must(s.Folder.Read(datadir.AdminToken))
	return s
}

// Restart starts the server again once it has ended, with any further flags.
func (s *Server) Restart(flags ...string) {
	s.T.Helper()
	s.launch(nodeCommand(Program, slices.Concat(s.flags, flags)...))
}

// RestartUnder is like Restart, but runs the server through a program such as nohup.
func (s *Server) RestartUnder(wrapper string) {
	s.T.Helper()
	s.launch(nodeCommand(wrapper, append([]string{Program}, s.flags...)...))
}

// RestartAs is like Restart, but runs another program.
func (s *Server) RestartAs(program string) {
	s.T.Helper()
	s.launch(nodeCommand(program, s.flags...))
}

func (s *Server) launch(cmd *exec.Cmd) {
	s.T.Helper()
	s.Process = Launch(s.T, cmd)
	Eventually(s.T, "the server is ready", func() (ready bool) {
		if s.Exited() {
			s.T.Fatalf("the server has exited:\n%s", s.Stderr())
		}
		s.Direct, ready = s.Folder.ServerURL()
		return ready
	})
}

// Supervise restarts the server until it stays up, as systemd would. Use it when the database may be down.
func (s *Server) Supervise() {
	s.T.Helper()
	Eventually(s.T, "the server stays up", func() (ready bool) {
		if s.Exited() {
			s.Process = Launch(s.T, nodeCommand(Program, s.flags...))
		}
		_, ready = s.Folder.ServerURL()
		return ready
	})
}

// cleanUp checks the local node's log. If the server was killed, it first starts and
// stops another, which adopts and ends the processes that were left behind.
func (s *Server) cleanUp() {
	if s.Process != nil && s.cmd.ProcessState.ExitCode() < 0 {
		s.Restart()
		s.Stop()
	}
	if log, _ := s.Folder.Read(datadir.NodeLog); strings.Contains(log, "DATA RACE") {
		s.T.Errorf("the local node has a data race:\n%s", log)
	} else if s.T.Failed() {
		s.T.Logf("the local node said:\n%s", log)
	}
}

// AgentCommand returns a command that joins a node of 2 CPUs, unless the flags say otherwise.
func (s *Server) AgentCommand(name string, flags ...string) *exec.Cmd {
	return nodeCommand(Program, append([]string{
		"agent", "--server", s.Direct, "--token", s.NewToken(name, "agent", ""), "--name", name, "--data-dir", s.T.TempDir(),
		"--cpus", "2", "--memory-mib", "4000", "--device-probe-interval", "100ms",
	}, flags...)...)
}

// Agent joins a node, and returns once it is ready.
func (s *Server) Agent(name string, flags ...string) *Process {
	s.T.Helper()
	p := Launch(s.T, s.AgentCommand(name, flags...))
	s.AwaitNode(name, model.NodeReady)
	return p
}

// Again returns a fresh copy of a command, since an exec.Cmd can be started only once.
func Again(cmd *exec.Cmd) *exec.Cmd { return nodeCommand(cmd.Path, cmd.Args[1:]...) }

// nodeCommand returns a command for a server or an agent. On a VM of Google's, its node would
// otherwise ask the real metadata server. Clients go without the setting, since sbatch would export it.
func nodeCommand(program string, args ...string) *exec.Cmd {
	cmd := Command(program, args...)
	cmd.Env = append(cmd.Env, "GCE_METADATA_HOST=127.0.0.1:1")
	return cmd
}
