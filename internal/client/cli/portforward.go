package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/attach"
	"github.com/candor-batch/candor/internal/client/loopback"
	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/shared/stream"
	"github.com/candor-batch/candor/openapi/client"
)

// maxForwarded keeps one port-forward within the server's limit on a user's streams to a node. Further connections wait.
const maxForwarded = 200

func (a *app) portForwardCommand() *cobra.Command {
	var task int
	var cmd *cobra.Command
	cmd = a.command("port-forward JOB LOCAL:REMOTE", "Reach a port of a running task, such as a notebook's", func(ctx context.Context, args []string) error {
		local, remote, err := parsePorts(args[1])
		if err != nil {
			return err
		}
		job, err := a.findJob(ctx, args[0])
		if err != nil {
			return err
		}
		job, err = job.withTaskFlag(cmd, task)
		if err != nil {
			return err
		}
		job.task = cmp.Or(job.task, new(0))
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: local})
		if err != nil {
			return fmt.Errorf("%w; choose another local port, or 0 for any that is free", err)
		}
		defer listener.Close()
		f := &portForward{app: a, job: job, port: remote, listener: listener}
		return f.run(ctx)
	})
	cmd.Long = "Listen on port LOCAL of 127.0.0.1, and pass each connection to port REMOTE of a running task, until that ends.\n" +
		"One number stands for both ports, and a LOCAL of 0 takes any that is free. Other users of this machine cannot use the port."
	cmd.Example = "  candor port-forward notebook 8888:8888\n  candor port-forward train --task 3 0:6006"
	cmd.ValidArgsFunction = a.completeJobs
	cmd.Flags().IntVar(&task, "task", 0, "reach the task of this `index`")
	return cmd
}

func parsePorts(text string) (local, remote int, err error) {
	localText, remoteText, isPair := strings.Cut(text, ":")
	if !isPair {
		remoteText = localText
	}
	localPort, localErr := strconv.ParseUint(localText, 10, 16)
	remotePort, remoteErr := strconv.ParseUint(remoteText, 10, 16)
	if localErr != nil || remoteErr != nil || remotePort == 0 {
		return 0, 0, Usagef("%q is not LOCAL:REMOTE, such as 8888:8888; each is a port up to 65535, and no address can be given", text)
	}
	return int(localPort), int(remotePort), nil
}

// portForward is one run of the command.
type portForward struct {
	*app
	job      jobRef
	port     int
	listener *net.TCPListener
}

// run forwards connections until the task has ended, and they have too.
func (f *portForward) run(ctx context.Context) error {
	debug.SetGCPercent(100) // Unlike most commands, this one may run for days.
	// A server that is not there at the start is not waited for.
	if _, err := f.poll(ctx, f.job, nil, 0); err != nil {
		return err
	}
	watch, err := f.watchTask(ctx)
	if err != nil {
		return err
	}
	var forwarding sync.WaitGroup
	forwarding.Go(func() { f.accept(ctx) })
	if err := f.print(fmt.Sprintf("Forwarding %s to port %d of task %d.\n", f.listener.Addr(), f.port, *f.job.task)); err != nil {
		return err
	}
	if err := f.awaitTaskEnd(ctx, watch); err != nil {
		return err
	}
	f.screen.say("The task has ended.")
	_ = f.listener.Close()
	forwarding.Wait()
	return nil
}

func (f *portForward) open(ctx context.Context, request stream.Request) (*stream.Conn, error) {
	conn, err := attach.Open(ctx, f.api, f.job.jobName(), *f.job.task, request)
	if stream.IsBroken(err) {
		return nil, &connectionError{err}
	}
	return conn, err
}

// watchTask opens a stream that lasts as long as an attempt. It waits for one to start, and says why.
func (f *portForward) watchTask(ctx context.Context) (*stream.Conn, error) {
	var seen *int64
	var limit time.Duration // The first poll only learns the job's version.
	watch := stream.Request{Port: f.port, Watch: true}
	for {
		conn, err := retryUntilAnswered(ctx, f.app, func() (*stream.Conn, error) { return f.open(ctx, watch) })
		if !errors.Is(err, attach.ErrNotStarted) && !errors.Is(err, stream.ErrTaskOver) {
			return conn, err
		}
		if why, err := f.explain(ctx, f.job); err == nil && len(why.Blockers) > 0 {
			f.screen.sayOnce(view.Escape(why.Summary))
		}
		job, err := retryUntilAnswered(ctx, f.app, func() (client.JobSummary, error) { return f.poll(ctx, f.job, seen, limit) })
		if err != nil {
			return nil, err
		}
		seen = &job.Version
		limit = longPoll
	}
}

// awaitTaskEnd opens another watch if a server or an agent restarts, and if the task is retried or preempted.
func (f *portForward) awaitTaskEnd(ctx context.Context, watch *stream.Conn) error {
	for {
		_, err := io.Copy(io.Discard, watch.NetConn())
		_ = watch.Close()
		if err != nil {
			f.screen.say(view.Escape(fmt.Sprintf("Connecting again: %v.", err)))
		}
		watch, err = f.watchTask(ctx)
		if err != nil {
			if f.hasTaskEnded(ctx) {
				return nil
			}
			return err
		}
		f.screen.say("Forwarding again.")
	}
}

// hasTaskEnded is also true if the job has been deleted, and false if the server does not say.
func (f *portForward) hasTaskEnded(ctx context.Context) bool {
	task, err := client.Decode[client.Task](f.getJobOrTask(ctx, f.job))
	if refusal, isRefused := errors.AsType[*client.APIError](err); isRefused {
		return refusal.Code == http.StatusNotFound
	}
	return err == nil && hasEnded(task.Status.State)
}

// accept returns once the listener is closed, and all of its connections have ended.
func (f *portForward) accept(ctx context.Context) {
	var open sync.WaitGroup
	defer open.Wait()
	slots := make(chan struct{}, maxForwarded)
	for {
		local, err := f.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // It is out of file descriptors, which connections free as they end.
			f.screen.sayOnce(view.Escape(err.Error()))
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if len(slots) == maxForwarded {
			f.screen.sayOnce(fmt.Sprintf("%d connections are open, so further ones wait for their turn.", maxForwarded))
		}
		slots <- struct{}{}
		open.Go(func() {
			defer func() { <-slots }()
			f.forward(ctx, local)
		})
	}
}

// openFor lends the user's rights to no other user of this machine. Root has them anyway, and WSL passes on Windows's connections as root.
func (f *portForward) openFor(ctx context.Context, local net.Conn) (*stream.Conn, error) {
	isOwn, err := loopback.IsFrom(local, os.Geteuid(), 0)
	if err != nil {
		return nil, fmt.Errorf("its owner cannot be found: %w", err)
	}
	if !isOwn {
		return nil, errors.New("it is another user's, or was closed before its owner could be found")
	}
	return f.open(ctx, stream.Request{Port: f.port})
}

// forward passes one connection on. One that breaks is reset, so that its program does not take a part for the whole.
func (f *portForward) forward(ctx context.Context, local *net.TCPConn) {
	defer local.Close()
	_ = local.SetLinger(0) // This also covers the end of this process.
	conn, err := f.openFor(ctx, local)
	if err != nil {
		f.screen.sayOnce(view.Escape("A connection is refused: " + err.Error()))
		return
	}
	defer conn.Close()
	remote := conn.NetConn()
	go func() {
		_, err := io.Copy(remote, local)
		if err == nil {
			_ = remote.CloseWrite() // A failure shows in the other direction too.
		} else {
			_ = conn.Close()
		}
	}()
	if _, err := io.Copy(local, remote); err != nil {
		return
	}
	_ = local.SetLinger(-1)
	_ = local.CloseWrite()
	conn.AwaitHangUp() // The node hangs up once the task has had all input.
}
