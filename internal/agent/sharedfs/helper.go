package sharedfs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
)

const (
	// helperVariable is set in the helper's environment.
	helperVariable = "CANDOR_BUCKET_HELPER"
	// maxHelperCPUs also bounds the threads and buffers that wait for each mount's requests.
	maxHelperCPUs = 8
	// wantedOpenFiles is the kernel's usual ceiling. The helper opens each file that a task has open.
	wantedOpenFiles = 1 << 20
	// maxMessageBytes is the longest message that the helper reads.
	maxMessageBytes = 32 << 10
)

// helper is the supervisor's end of the helper process. Each message on the socket asks the
// helper to serve one mount: it holds a mountRequest as JSON, with the FUSE device and the folder
// attached. The helper exits when the socket closes, and so never outlives the supervisor.
type helper struct {
	process *os.Process
	socket  *os.File
	exited  chan struct{}
}

// mountRequest is what the helper must know of a mount besides its folder.
type mountRequest struct {
	User  User
	Alias string
}

func startHelper() (*helper, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "socket to the helper")
	theirs := os.NewFile(uintptr(pair[1]), "socket to the supervisor")
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path:        "/proc/self/exe", // This is the running program even after an upgrade has replaced its file.
		Args:        []string{"candor-buckets"},
		Env:         []string{helperVariable + "=1", fmt.Sprint("GOMAXPROCS=", min(runtime.NumCPU(), maxHelperCPUs))},
		Dir:         "/",
		Stdin:       theirs,
		Stderr:      os.Stderr,
		SysProcAttr: &unix.SysProcAttr{Setpgid: true},
	}
	// The caller's thread may be confined like a task, but that of a new goroutine is not.
	var starting sync.WaitGroup
	starting.Go(func() { err = procs.Unmarked(cmd.Start) })
	starting.Wait()
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	h := &helper{process: cmd.Process, socket: ours, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // A helper that fails says why on standard error.
		h.stop()
		close(h.exited)
	}()
	return h, nil
}

// serve hands a mount over. If the helper cannot serve it, it closes the device, and every use of the mount fails.
func (h *helper) serve(device, root *os.File, request mountRequest) error {
	message, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if len(message) > maxMessageBytes {
		return unix.ENAMETOOLONG
	}
	socket, err := h.socket.SyscallConn()
	if err != nil {
		return err
	}
	files := unix.UnixRights(int(device.Fd()), int(root.Fd()))
	var sendErr error
	err = socket.Control(func(fd uintptr) { sendErr = unix.Sendmsg(int(fd), message, files, nil, unix.MSG_NOSIGNAL) })
	return errors.Join(err, sendErr)
}

func (h *helper) hasExited() bool {
	select {
	case <-h.exited:
		return true
	default:
		return false
	}
}

func (h *helper) stop() { _ = h.socket.Close() }

// RunHelper serves mounts and exits, if this process was started as the helper. Otherwise it returns at once.
func RunHelper() {
	if os.Getenv(helperVariable) == "" {
		return
	}
	log.SetPrefix("candor-buckets: ")
	// Tasks still write their checkpoints after a signal to the whole service.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGUSR2, unix.SIGPIPE)
	unix.Umask(0)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: wantedOpenFiles, Max: wantedOpenFiles}) // The inherited limit will do.
	for {
		err := acceptMount(unix.Stdin)
		if errors.Is(err, io.EOF) {
			os.Exit(0)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

// acceptMount reads one message from the supervisor, and serves its mount in the background.
func acceptMount(socket int) error {
	const fileCount, bytesPerFile = 2, 4
	message := make([]byte, maxMessageBytes)
	control := make([]byte, unix.CmsgSpace(fileCount*bytesPerFile))
	size, controlSize, _, _, err := unix.Recvmsg(socket, message, control, 0)
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		return fmt.Errorf("read from the supervisor: %w", err)
	case size == 0:
		return io.EOF
	}
	var request mountRequest
	if err := json.Unmarshal(message[:size], &request); err != nil {
		return fmt.Errorf("read from the supervisor: %w", err)
	}
	files := attachedFiles(control[:controlSize])
	if len(files) != fileCount {
		log.Print("cannot serve a bucket: too many files are open")
		for _, fd := range files {
			_ = unix.Close(fd)
		}
		return nil
	}
	go func() {
		if err := serveMount(files[0], files[1], request); err != nil {
			log.Print("cannot serve a bucket: ", err)
		}
	}()
	return nil
}

func attachedFiles(control []byte) []int {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil
	}
	files, _ := unix.ParseUnixRights(&messages[0])
	return files
}
