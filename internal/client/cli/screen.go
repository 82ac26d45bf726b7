package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/candor-batch/candor/internal/client/terminal"
)

// screen shares the terminal between a command's output, its messages and a
// status that stays below both.
type screen struct {
	stdout, stderr io.Writer

	mu       sync.Mutex
	status   []string
	drawn    int  // rows of the status that are on the screen
	midLine  bool // the output has left the terminal's cursor within a line
	lastSaid string
}

func newScreen(stdout, stderr io.Writer) *screen { return &screen{stdout: stdout, stderr: stderr} }

// terminalSize returns 0, 0 unless w is a terminal that can move its cursor.
func terminalSize(w io.Writer) (width, height int) {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, 0
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0
	}
	return cmp.Or(width, 80), cmp.Or(height, 24)
}

// write prints on standard output.
func (s *screen) write(data []byte) error { return s.writeTo(s.stdout, data) }

func (s *screen) writeTo(stream io.Writer, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	_, err := stream.Write(data)
	s.midLine = data[len(data)-1] != '\n' && (stream == s.stderr || terminal.Is(stream))
	s.draw()
	return err
}

// say prints a message on standard error.
func (s *screen) say(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sayLocked(message)
}

// sayOnce prints a message on standard error, unless it would repeat the last one.
func (s *screen) sayOnce(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if message != s.lastSaid {
		s.sayLocked(message)
	}
}

func (s *screen) sayLocked(message string) {
	s.erase()
	if s.midLine {
		fmt.Fprintln(s.stderr)
	}
	fmt.Fprintln(s.stderr, strings.TrimSuffix(message, "\n"))
	s.midLine = false
	s.lastSaid = message
	s.draw()
}

// setStatus replaces the status. Each line must fit on one row.
func (s *screen) setStatus(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	s.status = lines
	s.draw()
}

func (s *screen) erase() {
	const eraseRow, up = "\r\x1b[K", "\x1b[A"
	if s.drawn > 0 {
		fmt.Fprint(s.stderr, eraseRow+strings.Repeat(up+eraseRow, s.drawn-1))
		s.drawn = 0
	}
}

// draw prints the status. It waits while a line of output is unfinished, because
// erasing the status later would erase that line too.
func (s *screen) draw() {
	if len(s.status) > 0 && !s.midLine {
		fmt.Fprint(s.stderr, strings.Join(s.status, "\n"))
		s.drawn = len(s.status)
	}
}
