package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) addReportFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.junitFile, "junit", "", "write a JUnit report to this `file`, with a case for each task")
}

// report writes the CI reports of a job that has ended: GitHub's step summary and
// the JUnit file, each only if it was asked for.
func (a *app) report(ctx context.Context, job jobRef, end client.JobSummary) error {
	summaryFile := os.Getenv("GITHUB_STEP_SUMMARY")
	if a.junitFile == "" && summaryFile == "" {
		return nil
	}
	why, err := retryUntilAnswered(ctx, a, func() (client.Explanation, error) { return a.explain(ctx, job) })
	if err != nil {
		return err
	}
	if summaryFile != "" {
		if err := appendToFile(summaryFile, view.Markdown(end, why, time.Now())); err != nil {
			return err
		}
	}
	if a.junitFile == "" {
		return nil
	}
	tasks, err := a.listTasks(ctx, job, "")
	if err != nil {
		return err
	}
	list := view.TaskList{Tasks: tasks}
	if err := a.addAttempts(ctx, job, &list); err != nil {
		return err
	}
	a.suites = append(a.suites, view.Suite(end, list.Tasks, why))
	return os.WriteFile(a.junitFile, view.JUnit(a.suites), 0o666)
}

func appendToFile(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// inWorkflow reports whether a CI runner reads commands from this program's output.
func inWorkflow() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// workflowEscaper puts a space into "::" at the start of a line and into "##[" anywhere,
// so that no task's text becomes a GitHub workflow command. Asking the runner to stop
// reading commands would not be enough, as it reads the two streams in no fixed order.
type workflowEscaper struct {
	io.Writer
	inLine       bool // The line has had something other than leading space.
	leadingColon bool // The last byte was a colon, and the first of its line.
	hashes       int  // This many # came last.
}

func (e *workflowEscaper) Write(text []byte) (int, error) {
	out := make([]byte, 0, len(text))
	for _, b := range text {
		if e.opensCommand(b) {
			out = append(out, ' ')
		}
		out = append(out, b)
		e.advance(b)
	}
	_, err := e.Writer.Write(out)
	return len(text), err
}

// opensCommand reports whether b would complete "::" or "##[".
func (e *workflowEscaper) opensCommand(b byte) bool {
	if b == ':' {
		return e.leadingColon
	}
	return b == '[' && e.hashes >= 2
}

func (e *workflowEscaper) advance(b byte) {
	e.leadingColon = b == ':' && !e.inLine
	if b == '#' {
		e.hashes++
	} else {
		e.hashes = 0
	}
	switch {
	case b == '\n' || b == '\r':
		e.inLine = false
	case b > ' ' && b < 0x7f:
		// The runner trims Unicode's spaces too, so only visible ASCII ends the leading space.
		e.inLine = true
	}
}
