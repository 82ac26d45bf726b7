package runner

import (
	"os"

	"github.com/candor-batch/candor/internal/agent/pseudoterm"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// copyTerminal is the terminal of a step's copy.
type copyTerminal struct {
	master pseudoterm.Master
	screen *pipe // reads the master
	// device is held open, or the screen would end as soon as the copy has closed its streams.
	device *os.File
}

// openTerminal returns the copy's three streams, which are one terminal.
func (c *stepCopy) openTerminal() ([]uintptr, error) {
	t := &copyTerminal{}
	err := c.step.attempt.asUser(func() (err error) {
		t.master, t.device, err = pseudoterm.Open(*c.Terminal)
		return err
	})
	if err != nil {
		return nil, err
	}
	t.screen = &pipe{file: t.master.File, sink: c.sink(false)}
	if conn, err := t.master.SyscallConn(); err == nil { // Fd would make the file block.
		_ = conn.Control(func(fd uintptr) { t.screen.fd = int(fd) })
	}
	go t.screen.follow()
	c.terminal = t
	c.input = t.master.File
	c.pipes = append(c.pipes, t.screen)
	device := t.device.Fd()
	return []uintptr{device, device, device}, nil
}

func (t *copyTerminal) resize(size stream.Size) {
	if t != nil {
		t.master.Resize(size)
	}
}

// hangUp closes the terminal, if there is one. That ends a shell, which ignores SIGTERM.
func (t *copyTerminal) hangUp() {
	if t != nil {
		t.screen.close()
		_ = t.device.Close() // It may be closed already.
	}
}
