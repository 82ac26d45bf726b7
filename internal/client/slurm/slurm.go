// Package slurm is Slurm's commands, on Candor's jobs. They match what Slurm prints,
// and share no code with it. It is internal to Candor.
package slurm

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// Host is what the commands take from the program around them.
type Host interface {
	// AddFlags offers the flags that choose the server.
	AddFlags(*pflag.FlagSet)
	Connect() (*client.Client, error)
	// Settings and Server may be called once Connect has succeeded.
	Settings() (project, location, token string)
	// Server is the first of the servers.
	Server() *url.URL
	// Submit and Wait outlast a restart of the server.
	Submit(ctx context.Context, project, id string, file []byte) (warnings []string, err error)
	Wait(ctx context.Context, job model.JobName) error
}

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

var commands = map[string]struct {
	summary, operands string
	run               func(*session, []string) error
}{
	"squeue":   {"List jobs and steps", "", squeue},
	"sinfo":    {"List partitions and nodes", "", sinfo},
	"scontrol": {"Show and change jobs and nodes", scontrolOperands, scontrol},
	"sacct":    {"List what jobs have used", "", sacct},
	"sacctmgr": {"List users and accounts", sacctmgrOperands, sacctmgr},
	"sreport":  {"Report what accounts and users have used", sreportOperands, sreport},
	"sshare":   {"List recent use beside shares", "", sshare},
	"sbatch":   {"Submit a script", " [SCRIPT [ARG...]]", sbatch},
	"salloc":   {"Hold nodes while a shell or a command runs here", " [COMMAND [ARG...]]", salloc},
	"srun":     {"Start copies of a command on a job's nodes", " COMMAND [ARG...]", srun},
	"sstat":    {"Show what running steps use", "", sstat},
	"scancel":  {"Cancel jobs", " [JOB[_INDEXES]...]", scancel},
	"sh5util":  {"Merge and read profiles in HDF5", "", sh5util},
}

// Summary says what a command does. It is empty if there is no such command.
func Summary(name string) string { return commands[name].summary }

// session is one run of a command.
type session struct {
	Streams
	name string
	ctx  context.Context
	host Host
	api  *client.Client
	out  *bufio.Writer
	now  time.Time

	operands string
	summary  string
	clock    clock
	known    map[string]account
}

// exit is the error of a command that has printed its own message. It holds the exit code.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit ", int(e)) }

func isExit(err error) bool {
	_, found := errors.AsType[exit](err)
	return found
}

// Main runs a command, and returns its exit code.
func Main(ctx context.Context, name string, args []string, host Host, streams Streams) int {
	command := commands[name]
	s := &session{
		Streams: streams, name: name, ctx: ctx, host: host, out: bufio.NewWriterSize(streams.Out, 64<<10), now: time.Now(),
		operands: command.operands, summary: command.summary, known: map[string]account{},
	}
	s.clock = s.readClock()
	runErr := command.run(s, args)
	err := errors.Join(runErr, s.out.Flush())
	if code, found := errors.AsType[exit](err); found {
		return int(code)
	}
	if err != nil {
		s.complain("%v", err)
		return 1
	}
	return 0
}

func (s *session) connect() (err error) {
	if s.api == nil {
		s.api, err = s.host.Connect()
	}
	return err
}

// print writes a line to the standard output, with control characters escaped.
func (s *session) print(format string, args ...any) {
	fmt.Fprintln(s.out, view.Escape(fmt.Sprintf(format, args...)))
}

// say writes to the standard error, after all that has been printed so far.
func (s *session) say(format string, args ...any) {
	_ = s.out.Flush() // Main flushes again, and reports a failure.
	fmt.Fprintln(s.Err, view.EscapeLines(fmt.Sprintf(format, args...)))
}

func (s *session) complain(format string, args ...any) { s.say(s.name+": error: "+format, args...) }

func (s *session) warn(format string, args ...any) { s.say(s.name+": Warning: "+format, args...) }

// fail says something with no prefix, as scontrol does.
func (s *session) fail(format string, args ...any) error {
	s.say(format, args...)
	return exit(1)
}

// loadFailure words a failed read as Slurm does, with the real reason after it.
func (s *session) loadFailure(what string, err error) error {
	if refusal, refused := errors.AsType[*client.APIError](err); refused && refusal.Code < 500 {
		return s.fail("slurm_load_%s error: %v", what, err)
	}
	return s.fail("slurm_load_%s error: Unable to contact slurm controller (connect failure)\n%s: %v", what, s.name, err)
}

func refusedAs(err error, kind model.Kind) bool {
	refusal, refused := errors.AsType[*client.APIError](err)
	return refused && refusal.Status == string(kind)
}

// repeat calls show at an interval of some seconds, or only once if that is 0.
func (s *session) repeat(seconds int, show func() error) error {
	for {
		if err := show(); err != nil || seconds <= 0 {
			return err
		}
		s.print("")
		if err := s.out.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Duration(seconds) * time.Second)
		s.now = time.Now()
	}
}

func (s *session) printDate() { s.print("%s", s.now.Format("Mon Jan 02 15:04:05 2006")) }
