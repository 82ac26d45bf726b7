package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/agent/machine"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// launcher starts supervisors with this agent's program and settings.
type launcher struct {
	dataDir  datadir.Dir
	settings supervisor.Settings
	pod      *pod.Pod
	logger   *slog.Logger
	// fingerprint stands for all that a supervisor takes from the agent that starts it.
	// An agent gives new tasks only to a supervisor with its own fingerprint.
	fingerprint string
}

func newLauncher(dataDir datadir.Dir, settings supervisor.Settings, pod *pod.Pod, logger *slog.Logger) *launcher {
	return &launcher{dataDir: dataDir, settings: settings, pod: pod, logger: logger, fingerprint: fingerprint(settings)}
}

// volatileVariables differ each time that systemd or a shell starts a program, and mean nothing to a task.
var volatileVariables = []string{"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID", "_", "OLDPWD", "PWD", "SHLVL"}

// environment is the agent's, without its own settings, since those include its token.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "CANDOR_") || slices.Contains(volatileVariables, name)
	})
}

func fingerprint(settings supervisor.Settings) string {
	var program syscall.Stat_t
	_ = syscall.Stat(ownProgram, &program) // If this fails, so does starting a supervisor.
	groups, _ := os.Getgroups()
	limits := cgroup.Discover()
	memoryMiB, _ := machine.MemoryMiB(limits)
	text, _ := json.Marshal([]any{ // All of these are plain values.
		settings, slices.Sorted(slices.Values(environment())), os.Geteuid(), groups,
		machine.FileLimit(), machine.CPUMilli(limits), memoryMiB,
		program.Dev, program.Ino, program.Size, program.Mtim,
	})
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// ownProgram leads to the running program even after an upgrade has replaced its file.
const ownProgram = "/proc/self/exe"

// launch starts a supervisor in a slot, and gives it the slot's lock.
func (l *launcher) launch(ctx context.Context, slot contract.Slot, lock *os.File) (*member, error) {
	config := supervisor.Config{Settings: l.settings, Slot: slot, Fingerprint: l.fingerprint, Pod: l.pod}
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("socketpair", err), lock.Close())
	}
	theirs := os.NewFile(uintptr(ends[1]), "watch")
	m := &member{slot: slot, exited: make(chan error, 1)}
	m.watch, err = supervisor.FileConn(os.NewFile(uintptr(ends[0]), "watch"))
	if err != nil {
		return nil, errors.Join(err, theirs.Close(), lock.Close())
	}
	start := l.startProcess
	if l.pod != nil {
		start = l.startInProcess
	}
	err = start(m, config, theirs, lock)
	if err == nil {
		err = m.awaitFirstPulse(ctx)
	}
	if err != nil {
		_ = m.watch.Close()
		return nil, err
	}
	return m, nil
}

// startProcess starts the supervisor's process. It closes both files.
func (l *launcher) startProcess(m *member, config supervisor.Config, watch, lock *os.File) error {
	defer watch.Close()
	defer lock.Close()
	// The supervisor has a log of its own. If it inherited a pipe, whoever reads that would wait for the tasks' end.
	logPath := m.slot.Dir().Path(contract.LogFile)
	_ = os.Rename(logPath, logPath+".1") // There is no log the first time.
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := &exec.Cmd{
		Path: ownProgram, Args: []string{supervisor.ProcessName, string(m.slot.Dir())}, Env: environment(), Dir: "/",
		Stdout: log, Stderr: log, ExtraFiles: []*os.File{watch, lock},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // A signal to the agent's process group must not reach it.
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the supervisor: %w", err)
	}
	m.process = cmd.Process
	go func() { m.exited <- cmd.Wait() }()
	_ = m.watch.Send(config) // If it has died already, the wait for its answer says so.
	return nil
}

// startInProcess runs the supervisor as a part of the agent. It closes both files.
func (l *launcher) startInProcess(m *member, config supervisor.Config, watch, lock *os.File) error {
	conn, err := supervisor.FileConn(watch)
	if err != nil {
		return errors.Join(err, lock.Close())
	}
	go func() {
		defer lock.Close()
		m.exited <- supervisor.Run(context.Background(), config, conn, l.logger)
	}()
	return nil
}
