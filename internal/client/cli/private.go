package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/internal/shared/sibling"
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
	// stopTimeout covers the grace period of the tasks and Postgres's shutdown.
	stopTimeout = model.MaxShutdownGracePeriod + time.Minute
)

// startPrivateServer starts a server and returns once it accepts jobs. Whenever
// the server exits, died is called with the end of its log.
func startPrivateServer(buckets []string, interrupts <-chan os.Signal, died func(error)) (*privateServer, error) {
	folder, err := os.MkdirTemp("", "candor-run-")
	if err != nil {
		return nil, fmt.Errorf("make the private server's folder: %w", err)
	}
	s := &privateServer{folder: datadir.Dir(folder), exited: make(chan struct{})}
	if err := s.launch(buckets, died); err != nil {
		return nil, errors.Join(fmt.Errorf("start a private server: %w", err), remove.Tree(folder))
	}
	// The folder is polled, since there is no server yet that could answer a long poll.
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if _, running := s.folder.ServerURL(); running {
				return s, nil
			}
		case <-s.exited:
			return nil, errors.Join(s.exitError(), s.stop())
		case <-interrupts:
			return nil, errors.Join(errInterrupted, s.stop())
		}
	}
}

func (s *privateServer) launch(buckets []string, died func(error)) error {
	if runtime.GOOS != "linux" {
		return errors.New("servers run on Linux only: name one with --url or CANDOR_URL")
	}
	program, err := sibling.Path(sibling.Server)
	if err != nil {
		return err
	}
	log, err := os.Create(s.folder.Path(privateLog))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, "serve", "--data-dir", string(s.folder), "--listen", "127.0.0.1:0")
	for _, bucket := range buckets {
		cmd.Args = append(cmd.Args, "--bucket", bucket)
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), meantForAnotherServer)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = privateProcess()

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // Pdeathsig fires when the forking thread ends, so keep that thread alive.
		err := cmd.Start()
		s.process = cmd.Process
		started <- err
		if err != nil {
			return
		}
		_ = cmd.Wait() // The server's log says more than its exit code.
		died(s.exitError())
		close(s.exited)
	}()
	return <-started
}

// meantForAnotherServer reports whether a variable must be kept from the private
// server. CANDOR_DATABASE_URL, for one, would connect it to a shared database.
// The settings that describe this machine are passed on.
func meantForAnotherServer(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	setting, ours := strings.CutPrefix(name, "CANDOR_")
	return ours && !slices.Contains([]string{"LOCAL_CPUS", "LOCAL_MEMORY_MIB", "BUCKET", "TASK_USER", "ENFORCE_MEMORY", "DEVICE_PROBE"}, setting)
}

// exitError returns an error that quotes the last lines of the server's log.
func (s *privateServer) exitError() error {
	const shown = 10
	log, err := s.folder.Read(privateLog)
	if err != nil {
		return fmt.Errorf("the private server stopped: %w", err)
	}
	lines := strings.Split(log, "\n")
	return errors.New("the private server stopped:\n  " + strings.Join(lines[max(len(lines)-shown, 0):], "\n  "))
}

// bucketsWithFiles lists the projects' own buckets that hold more than what Candor has put there.
func (s *privateServer) bucketsWithFiles() (buckets []string) {
	paths, _ := fs.Glob(os.DirFS(s.folder.Path(datadir.Buckets)), "*/*") // The pattern is valid.
	for _, path := range paths {
		bucket, name, _ := strings.Cut(path, "/")
		isCandors := name == model.StagingName || name+"/" == model.UploadsFolder || name+"/" == model.OutputsFolder
		if _, isProjects := model.ProjectOfBucket(bucket); isProjects && !isCandors {
			buckets = append(buckets, bucket)
		}
	}
	return slices.Compact(buckets)
}

// moveOutputsOut moves a project's outputs to a folder that outlasts the server's, and returns it. If there are none, it returns "".
func (s *privateServer) moveOutputsOut(project string) (string, error) {
	outputs := filepath.Join(s.folder.Path(datadir.Buckets), model.ProjectBucket(project), model.OutputsFolder)
	if jobs, _ := os.ReadDir(outputs); len(jobs) == 0 {
		return "", nil
	}
	// The new folder is private, as the server's was.
	kept, err := os.MkdirTemp("", "candor-outputs-")
	if err != nil {
		return "", err
	}
	return kept, os.Rename(outputs, filepath.Join(kept, model.OutputsFolder))
}

// stop halts the server and removes its folder.
func (s *privateServer) stop() error {
	if err := s.halt(); err != nil {
		return err
	}
	return s.remove()
}

// halt ends the server with all that it runs.
func (s *privateServer) halt() error {
	_ = s.process.Signal(syscall.SIGTERM) // it may have ended already
	select {
	case <-s.exited:
		return nil
	case <-time.After(stopTimeout):
		return fmt.Errorf("the private server (process %d) does not stop; its folder is %s", s.process.Pid, s.folder)
	}
}

func (s *privateServer) remove() error { return remove.Tree(string(s.folder)) }
