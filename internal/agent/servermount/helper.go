package servermount

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// helperVariable is set in the helper's environment.
	helperVariable = "CANDOR_GCSFUSE_HELPER"
	// tokenSocket lies in the working folder of the helper and of gcsfuse, whose whole path may be too long for a socket.
	tokenSocket = "token"
)

// helperEnvironment keeps the node's settings for proxies and certificates, with which the agent reaches the server.
func helperEnvironment() []string { return append(os.Environ(), helperVariable+"=1", "GOMAXPROCS=2") }

// RunHelper serves one mount and exits, if this process was started as the helper. Otherwise it returns at once.
func RunHelper() {
	if os.Getenv(helperVariable) == "" {
		return
	}
	// Tasks still write their checkpoints after a signal to the whole service.
	signal.Ignore(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGUSR2, unix.SIGPIPE)
	err := serve(os.Stdin)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		os.Exit(exit.ExitCode()) // The last words of gcsfuse say more.
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// serve reads a Request, and runs gcsfuse until that exits or the input ends.
func serve(input io.Reader) error {
	var request Request
	if err := json.NewDecoder(input).Decode(&request); err != nil {
		return fmt.Errorf("read from the supervisor: %w", err)
	}
	relay, err := newRelay(request.Server)
	if err != nil {
		return err
	}
	endpoint, err := listen("tcp", "127.0.0.1:0", relay)
	if err != nil {
		return err
	}
	_, err = listen("unix", tokenSocket, http.HandlerFunc(relay.serveKey))
	if err != nil {
		return err
	}
	cmd := exec.Command(request.Program, slices.Concat(request.Flags, []string{
		"--custom-endpoint=http://" + endpoint + "/storage/v1/", "--token-url=unix:///proc/self/cwd/" + tokenSocket, request.Bucket, request.Point,
	})...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")} // It gets none of the node's credentials.
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL}
	runtime.LockOSThread() // Pdeathsig fires when the forking thread ends.
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, input)
		_ = cmd.Process.Kill()
	}()
	return cmd.Wait()
}

// listen serves in the background for as long as the process lives, and returns the address.
func listen(network, address string, handler http.Handler) (string, error) {
	listener, err := net.Listen(network, address)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	return listener.Addr().String(), nil
}
