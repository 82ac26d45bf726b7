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

// report writes what a pipeline shows of a job that has ended.
func (a *app) report(ctx context.Context, job jobRef, end client.JobSummary) error {
	summaryFile := os.Getenv("GITHUB_STEP_SUMMARY")
	if a.junitFile == "" && summaryFile == "" {
		return nil
	}
	why, err := persist(ctx, a, func() (client.Explanation, error) { return a.explain(ctx, job) })
	if err != nil {
		return err
	}
	if summaryFile != "" {
		file, err := os.OpenFile(summaryFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		_, err = file.WriteString(view.Markdown(end, why, time.Now()))
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	if a.junitFile == "" {
		return nil
	}
	var list view.TaskList
	if list.Tasks, err = a.listTasks(ctx, job, ""); err == nil {
		err = a.addAttempts(ctx, job, &list)
	}
	if err != nil {
		return err
	}
	a.suites = append(a.suites, view.Suite(end, list.Tasks, why))
	return os.WriteFile(a.junitFile, view.JUnit(a.suites), 0o666)
}

// inWorkflow reports whether a CI runner reads commands from this program's output.
func inWorkflow() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

// defuser puts a space into "::" at the start of a line and into "##[" anywhere,
// so that no task's text becomes a workflow command. Asking the runner to stop
// reading commands would not do, as it reads the two streams in no fixed order.
type defuser struct {
	io.Writer
	inLine         bool // past the line's leading space
	colon          bool // the last byte was the line's first, and a colon
	last, previous byte
}

func (d *defuser) Write(text []byte) (int, error) {
	out := make([]byte, 0, len(text))
	for _, b := range text {
		if b == ':' && d.colon || b == '[' && d.last == '#' && d.previous == '#' {
			out = append(out, ' ')
		}
		d.colon = b == ':' && !d.inLine
		// The runner trims Unicode's spaces too, so no byte beyond ASCII begins a line.
		d.inLine = b != '\n' && b != '\r' && (d.inLine || b > ' ' && b < 0x7f)
		d.previous, d.last, out = d.last, b, append(out, b)
	}
	_, err := d.Writer.Write(out)
	return len(text), err
}
