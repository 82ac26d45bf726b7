package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/remove"
)

var errInterrupted = errors.New("interrupted")

// privateServer is a `candor serve` on a temporary folder, for one job.
type privateServer struct {
	folder  datadir.Dir
	process *os.Process
	exited  chan struct{}
}

const (
	privateLog = "server.log"
	// stopLimit covers the grace of a cancelled task and Postgres's shutdown.
	stopLimit = time.Minute
)

// startPrivateServer returns once the server accepts jobs. If the server ends,
// died is told why.
func startPrivateServer(buckets []string, interrupts <-chan os.Signal, died func(error)) (*privateServer, error) {
	folder, err := os.MkdirTemp("", "candor-run-")
	if err != nil {
		return nil, fmt.Errorf("make the private server's folder: %w", err)
	}
	s := &privateServer{folder: datadir.Dir(folder), exited: make(chan struct{})}
	if err := s.launch(buckets, died); err != nil {
		return nil, errors.Join(fmt.Errorf("start a private server: %w", err), remove.Tree(folder))
	}
	// There is no server yet that could be asked to hold a request.
	looks := time.NewTicker(10 * time.Millisecond)
	defer looks.Stop()
	for {
		select {
		case <-looks.C:
			if _, running := s.folder.ServerURL(); running {
				return s, nil
			}
		case <-s.exited:
			return nil, errors.Join(s.lastWords(), s.stop())
		case <-interrupts:
			return nil, errors.Join(errInterrupted, s.stop())
		}
	}
}

func (s *privateServer) launch(buckets []string, died func(error)) error {
	if runtime.GOOS != "linux" {
		return errors.New("servers run on Linux only: name one with --url or CANDOR_URL")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.Create(s.folder.Path(privateLog))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(self, "serve", "--data-dir", string(s.folder), "--listen", "127.0.0.1:0")
	for _, bucket := range buckets {
		cmd.Args = append(cmd.Args, "--bucket", bucket)
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), meantForAnotherServer)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = privateProcess()

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig follows the thread that forked
		err := cmd.Start()
		s.process = cmd.Process
		if started <- err; err == nil {
			_ = cmd.Wait() // its log says more than its exit code
			died(s.lastWords())
			close(s.exited)
		}
	}()
	return <-started
}

// meantForAnotherServer picks the variables that would make the server less
// than private, CANDOR_DATABASE_URL above all. Those that describe this machine stay.
func meantForAnotherServer(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	setting, ours := strings.CutPrefix(name, "CANDOR_")
	return ours && !slices.Contains([]string{"LOCAL_CPUS", "LOCAL_MEMORY_MIB", "BUCKET", "TASK_USER", "ENFORCE_MEMORY", "DEVICE_PROBE"}, setting)
}

func (s *privateServer) lastWords() error {
	const shown = 10
	log, err := s.folder.Read(privateLog)
	if err != nil {
		return fmt.Errorf("the private server stopped: %w", err)
	}
	lines := strings.Split(log, "\n")
	return errors.New("the private server stopped:\n  " + strings.Join(lines[max(len(lines)-shown, 0):], "\n  "))
}

// stop ends the server with all that it runs, and removes its folder.
func (s *privateServer) stop() error {
	_ = s.process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-s.exited:
	case <-time.After(stopLimit):
		return fmt.Errorf("the private server (process %d) does not stop; its folder is %s", s.process.Pid, s.folder)
	}
	return remove.Tree(string(s.folder))
}
