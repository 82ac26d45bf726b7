package slurm

import (
	"bytes"
	"context"
	"io"
	"os"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// findTerminal applies --pty, by which only the first copy has input and output.
func (r *stepRun) findTerminal() {
	if !r.pty {
		return
	}
	r.terminal = terminal.Find(r.In, r.Out)
	if r.terminal == nil {
		r.complain("Not using a pseudo-terminal, disregarding --pty option")
		return
	}
	r.input = "0"
	r.output = "0"
	r.errors = "0"
	r.unbuffered = true
	r.label = false
}

// terminalEnv describes the terminal to its copy, whatever --export says.
func terminalEnv(size stream.Size) (env envList) {
	if kind := os.Getenv("TERM"); kind != "" {
		env.set(kind, "TERM")
	}
	env.set(size.Rows, "SLURM_PTY_WIN_ROW")
	env.set(size.Columns, "SLURM_PTY_WIN_COL")
	return env
}

// lendTerminal passes every key on to the first copy, Ctrl-C too, until takeTerminalBack.
func (r *stepRun) lendTerminal() error {
	if r.terminal == nil {
		return nil
	}
	restore, err := r.terminal.MakeRaw()
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	plain := r.Err
	if terminal.Find(r.In, r.Err) != nil {
		r.Err = rawLines{plain}
	}
	r.restoreTerminal = func() {
		restore()
		r.Err = plain
	}
	return nil
}

func (r *stepRun) takeTerminalBack() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.restoreTerminal != nil {
		r.restoreTerminal()
		r.restoreTerminal = nil
	}
}

// forwardSize keeps the copy's terminal as large as the caller's.
func (r *stepRun) forwardSize(ctx context.Context) {
	if r.terminal == nil {
		return
	}
	r.terminal.WatchSize(ctx, func(size stream.Size) {
		_ = r.nodeOf[0].conn.Send(step.Message{Resize: &size}) // If the connection is broken, follow says so.
	})
}

// rawLines writes srun's own messages to a raw terminal, which does not return to the left margin by itself.
type rawLines struct{ io.Writer }

func (w rawLines) Write(text []byte) (int, error) {
	_, err := w.Writer.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	return len(text), err
}
