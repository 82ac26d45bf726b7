package slurm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/client/terminal"
	"github.com/candor-batch/candor/internal/shared/step"
)

// streamMode is the value of --input, --output or --error.
type streamMode string

func (m streamMode) isAll() bool { return m == "" || strings.EqualFold(string(m), "all") }

func (m streamMode) isNone() bool { return strings.EqualFold(string(m), "none") }

// rank returns the one copy that the mode names, if it does.
func (m streamMode) rank() (rank int, isRank bool) {
	number, err := strconv.ParseUint(string(m), 10, 31)
	return int(number), err == nil
}

func (m streamMode) isFile() bool {
	_, isRank := m.rank()
	return !m.isAll() && !m.isNone() && !isRank
}

// isPattern reports whether the mode may name another file for each copy.
func (m streamMode) isPattern() bool { return strings.Contains(string(m), "%") }

// covers reports whether a copy's stream is used at all.
func (m streamMode) covers(rank int) bool {
	only, isRank := m.rank()
	return !m.isNone() && (!isRank || only == rank)
}

func (r *stepRun) checkStreams() error {
	for _, mode := range []string{r.input, r.output, r.errors} {
		if rank, isRank := streamMode(mode).rank(); isRank && rank >= r.ask.Tasks {
			return fmt.Errorf("the step has no task %d for --input, --output or --error", rank)
		}
	}
	return nil
}

// openInput returns what srun passes on to the copies.
func (r *stepRun) openInput() (io.Reader, error) {
	if mode := streamMode(r.input); !mode.isFile() || mode.isPattern() {
		return foregroundReader{r.In}, nil
	}
	file, err := os.Open(r.input)
	if err != nil {
		return nil, fmt.Errorf("Could not open stdin file: %w", err)
	}
	return file, nil
}

// foregroundReader waits while srun is in the background of a terminal, where a read would stop it.
type foregroundReader struct{ io.Reader }

// foregroundInterval is how often it looks whether that has changed, which no signal tells.
const foregroundInterval = 200 * time.Millisecond

func (f foregroundReader) Read(buffer []byte) (int, error) {
	if !signal.Ignored(syscall.SIGTTIN) { // A read in the background then fails instead.
		signal.Ignore(syscall.SIGTTIN)
	}
	for {
		count, err := f.Reader.Read(buffer)
		if !errors.Is(err, syscall.EIO) || !terminal.IsInBackground(f.Reader) {
			return count, err
		}
		time.Sleep(foregroundInterval)
	}
}

// readsInput reports whether a copy gets its input from srun.
func (r *stepRun) readsInput(rank int) bool {
	mode := streamMode(r.input)
	return mode.covers(rank) && !mode.isPattern()
}

// ownInputArgs has a copy open a file of its own, on its node.
func (r *stepRun) ownInputArgs(rank int) []string {
	if !streamMode(r.input).isPattern() {
		return nil
	}
	return []string{"--input", r.fileWords(rank).File(r.dir, r.input)}
}

// forwardInput passes on the input, no faster than the copies take it. If none wants it, it is left unread.
func (r *stepRun) forwardInput(input io.Reader) {
	readers := slices.DeleteFunc(slices.Clone(r.stepNodes), func(n *stepNode) bool { return !slices.ContainsFunc(n.ranks, r.readsInput) })
	window := 1
	if r.origin != withinJob {
		window = step.InputWindow
	}
	buffer := make([]byte, 32<<10)
	for sent := 1; len(readers) > 0; sent++ {
		size, err := input.Read(buffer)
		for _, n := range readers {
			_ = n.conn.Send(step.Message{Input: buffer[:size], EOF: err != nil}) // If the connection is broken, follow says so.
		}
		if err != nil {
			return
		}
		if sent < window {
			continue
		}
		readers = slices.DeleteFunc(readers, func(n *stepNode) bool {
			_, isRunning := <-n.inputTaken
			return !isRunning
		})
	}
}
