// Package servermount mounts one of the server's buckets with gcsfuse, for one attempt. It is internal to Candor.
//
// Each mount has a helper process. It runs gcsfuse, and passes its calls on to a server with the
// attempt's token. The supervisor cannot do that itself, because it would deadlock when it forks a task
// whose program or working folder is in the mount.
//
//	servermount.RunHelper() // first in main
//
//	mount, err := servermount.Start(ctx, request)
//	// Use request.Point, and unmount it.
//	note, err := mount.Wait()
package servermount

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/procs"
)

const (
	mountPollInterval = 10 * time.Millisecond
	// exitTimeout is how long gcsfuse may go on once it is unmounted. It does so only while a file is still open.
	exitTimeout = 2 * time.Minute
)

// Request describes one mount.
type Request struct {
	Program string   // gcsfuse
	Flags   []string // from Flags
	Bucket  string
	Point   string // an empty folder, without links
	// Dir is an empty folder that only root can enter. It holds the socket from which gcsfuse gets its key, and files that are being written.
	Dir    string
	Server Server
}

// Mount is a running gcsfuse.
type Mount struct {
	lifeline io.Closer // the helper's standard input; it kills gcsfuse when this closes
	exited   chan struct{}
	// These may be read once exited is closed.
	exitErr error
	log     errorLog
}

// Start returns once the bucket is mounted.
func Start(ctx context.Context, request Request) (*Mount, error) {
	m := &Mount{exited: make(chan struct{})}
	if err := m.startHelper(request); err != nil {
		return nil, err
	}
	if err := m.awaitMount(ctx, request.Point); err != nil {
		m.Abort()
		<-m.exited
		return nil, err
	}
	return m, nil
}

func (m *Mount) startHelper(request Request) error {
	cmd := &exec.Cmd{
		Path:        "/proc/self/exe", // This is the running program even after an upgrade has replaced its file.
		Args:        []string{"candor-gcsfuse"},
		Env:         helperEnvironment(),
		Dir:         request.Dir,
		SysProcAttr: &unix.SysProcAttr{Setpgid: true},
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	input, err := cmd.StdinPipe()
	if err != nil {
		return errors.Join(err, output.Close())
	}
	// The caller's thread may be confined like a task, but that of a new goroutine is not.
	var starting sync.WaitGroup
	starting.Go(func() { err = procs.Unmarked(cmd.Start) })
	starting.Wait()
	if err != nil {
		return err
	}
	m.lifeline = input
	go func() {
		m.log.read(output)
		m.exitErr = cmd.Wait()
		close(m.exited)
	}()
	_ = json.NewEncoder(input).Encode(request) // This fails only if the helper has exited, which awaitMount reports.
	return nil
}

func (m *Mount) awaitMount(ctx context.Context, point string) error {
	ticker := time.NewTicker(mountPollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.exited:
			return m.exitError()
		case <-ticker.C:
		}
		if isMounted, err := mountinfo.Mounted(point); isMounted || err != nil {
			return err
		}
	}
}

func (m *Mount) exitError() error {
	return fmt.Errorf("gcsfuse has ended: %s", cmp.Or(m.log.last, fmt.Sprint(m.exitErr)))
}

// Abort kills gcsfuse, so that whatever waits for the mount gets an error. It does not wait.
func (m *Mount) Abort() { _ = m.lifeline.Close() }

// Wait waits until gcsfuse has ended, which it does once the bucket is unmounted everywhere. It fails if something
// that was written may not have reached the server. Its note, if any, is about a write that lost a race with another.
func (m *Mount) Wait() (note string, err error) {
	timeout := time.AfterFunc(exitTimeout, m.Abort)
	<-m.exited
	switch {
	case !timeout.Stop():
		err = fmt.Errorf("a file was still open after %v", exitTimeout)
	case m.log.failedFlush != "":
		err = errors.New(m.log.failedFlush)
	case m.exitErr != nil:
		err = m.exitError()
	}
	return m.log.conflict, err
}
