package localdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// Entries of the data folder.
const (
	socketFile = ".s.PGSQL." + port
	pidFile    = "postmaster.pid"
	logFile    = "postgres.log"
)

// postmaster is Postgres's main process.
type postmaster struct {
	process *os.Process
	exited  <-chan struct{}
	adopted bool
}

// launchOrAdopt waits out the moments in which Postgres has processes but no
// socket: it is just starting, or its postmaster is gone and the rest follow.
func (c *cluster) launchOrAdopt(ctx context.Context, folder *os.File, opts Options) (*postmaster, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, exitTimeout,
		errors.New("processes of an earlier Postgres still use the folder but do not answer: end them"))
	defer cancel()
	for {
		lock, err := os.Open(c.dir)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			p, err := c.launch(lock, opts)
			_ = lock.Close() // Postgres's copy keeps the lock
			return p, err
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(fmt.Errorf("lock the folder: %w", err), lock.Close())
		}
		if pid, err := listenerOf(filepath.Join(fdPath(folder), socketFile)); err == nil {
			return adopt(pid, lock)
		}
		_ = lock.Close()
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
}

// listenerOf asks the kernel which process listens on a socket.
func listenerOf(path string) (pid int, err error) {
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = syscall.Close(socket) }()
	if err := syscall.Connect(socket, &syscall.SockaddrUnix{Name: path}); err != nil {
		return 0, err
	}
	peer, err := syscall.GetsockoptUcred(socket, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

// adopt takes over a postmaster that is not our child, and closes lock when it is gone.
func adopt(pid int, lock *os.File) (*postmaster, error) {
	if pid == 0 {
		return nil, errors.Join(errors.New("a Postgres in another container uses the folder: stop it"), lock.Close())
	}
	process, _ := os.FindProcess(pid) // never fails on Unix
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		defer lock.Close()
		for errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH), syscall.EINTR) {
			continue
		}
	}()
	return &postmaster{process: process, exited: exited, adopted: true}, nil
}

func (c *cluster) launch(lock *os.File, opts Options) (*postmaster, error) {
	if err := c.removeStaleLockFiles(); err != nil {
		return nil, err
	}
	log, err := c.newLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	durable := strconv.FormatBool(!opts.NoSync)
	cmd := c.command(lock, "postgres", "-D", childFolder, "--port="+port, "--listen_addresses=",
		"--unix_socket_directories="+childFolder, "--unix_socket_permissions=0700",
		"--fsync="+durable, "--full_page_writes="+durable,
		"--autovacuum_naptime=15s") // Until a burst of jobs is analysed, filters walk through all of it.
	if disk, ok := diskspace.Measure(c.dir); ok {
		cmd.Args = append(cmd.Args, walSettings(disk.Total)...)
	}
	cmd.Stdout, cmd.Stderr = log, log
	if opts.ExitWithCaller {
		cmd.SysProcAttr.Pdeathsig = syscall.SIGQUIT
	}
	exited, err := spawn(cmd)
	if err != nil {
		return nil, err
	}
	return &postmaster{process: cmd.Process, exited: exited}, nil
}

// walSettings keep the write-ahead log to an eighth of a small disk. By default it grows to 1 GiB.
func walSettings(diskBytes int64) []string {
	const defaultMiB, leastMiB = 1024, 32 // Postgres needs two segments of 16 MiB.
	limitMiB := max(diskBytes>>20/8, leastMiB)
	if limitMiB >= defaultMiB {
		return nil
	}
	return []string{fmt.Sprintf("--max_wal_size=%dMB", limitMiB), fmt.Sprintf("--min_wal_size=%dMB", leastMiB), "--checkpoint_warning=0"}
}

// removeStaleLockFiles is called with the folder's lock held, so no Postgres
// that we started is alive. Postgres itself would take a zombie, or a stranger
// that got the same process id, for a live postmaster.
func (c *cluster) removeStaleLockFiles() error {
	if pid, running := c.startedByHand(); running {
		return fmt.Errorf("process %d, a Postgres that Candor did not start, uses the folder: stop it", pid)
	}
	for _, name := range []string{pidFile, socketFile + ".lock"} {
		if err := os.Remove(filepath.Join(c.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// startedByHand finds a Postgres that runs here without our lock, as after pg_ctl start.
func (c *cluster) startedByHand() (pid int, running bool) {
	text, _ := os.ReadFile(filepath.Join(c.dir, pidFile))
	if _, err := fmt.Sscan(string(text), &pid); err != nil {
		return 0, false
	}
	pid = max(pid, -pid) // negative in single-user mode
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0, false
	}
	stat, err := proc.Stat()
	if err != nil || stat.State == "Z" || (stat.Comm != "postgres" && stat.Comm != "postmaster") {
		return 0, false
	}
	here, _ := os.Stat(c.dir)
	there, err := os.Stat(fmt.Sprintf("/proc/%d/cwd", pid))
	if errors.Is(err, fs.ErrPermission) {
		// Another user's Postgres cannot be running on our data. Root may be
		// refused too, in a container, and then has to assume the worst.
		return pid, os.Geteuid() == 0
	}
	return pid, err == nil && os.SameFile(here, there)
}

// newLog keeps the log of the run before, which tells why that one ended.
func (c *cluster) newLog() (*os.File, error) {
	path := filepath.Join(c.dir, logFile)
	if err := os.Rename(path, path+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil || c.user == nil {
		return log, err
	}
	// Recovery flushes every file in the folder, so Postgres must be able to open it.
	if err := log.Chown(int(c.user.Uid), int(c.user.Gid)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

func (c *cluster) logTail() string {
	text, err := os.ReadFile(filepath.Join(c.dir, logFile))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// shutDown asks for Postgres's "fast" shutdown. If that hangs it kills the
// postmaster, which loses no commit: the next start recovers.
func (p *postmaster) shutDown() error {
	if err := p.process.Signal(syscall.SIGINT); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop Postgres: %w", err)
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(exitTimeout):
		return errors.Join(fmt.Errorf("stop Postgres: killed, as it still ran after %s", exitTimeout), p.process.Kill())
	}
}
