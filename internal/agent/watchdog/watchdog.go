// Package watchdog is the one process beside an agent that pauses its tasks if
// it freezes, and ends them if it dies. It is internal to Candor.
package watchdog

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/model"
)

// Config is what a watchdog guards.
type Config struct {
	Scope procs.Scope
	// EngineID is the agent's id with the container engine.
	EngineID string
	// Lock stays open until the watchdog has done its work, so that the next
	// agent can wait for that.
	Lock *os.File `json:"-"`
	// Paused is called after the watchdog has paused tasks.
	Paused func() `json:"-"`
}

// Watchdog is the agent's end. It starts the process again if that dies.
type Watchdog struct {
	config Config
	stop   context.CancelFunc
	done   chan struct{}

	mu         sync.Mutex
	process    *os.Process
	orders     *os.File
	deadline   time.Duration
	containers map[model.AttemptID]bool // the attempts that have some
}

// Start starts the running program once more, whose main must call Main first.
func Start(config Config, logger *slog.Logger) (*Watchdog, error) {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watchdog{config: config, stop: stop, done: make(chan struct{}), containers: map[model.AttemptID]bool{}}
	cmd, err := w.spawn(ctx)
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	go func() {
		defer close(w.done)
		for {
			if err == nil {
				err = cmd.Wait()
			}
			if ctx.Err() != nil {
				return
			}
			logger.Warn("the watchdog has ended; starting another", "error", err)
			select {
			case <-time.After(respawnDelay):
			case <-ctx.Done():
			}
			cmd, err = w.spawn(ctx)
		}
	}()
	return w, nil
}

const (
	respawnDelay = 250 * time.Millisecond
	// orderPatience is how long a full pipe may hold up the agent.
	orderPatience = time.Second
)

func (w *Watchdog) spawn(ctx context.Context) (*exec.Cmd, error) {
	config, err := json.Marshal(w.config)
	if err != nil {
		return nil, err
	}
	readEnd, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer readEnd.Close()
	cmd := exec.CommandContext(ctx, "/proc/self/exe") // which survives an upgrade of the file
	cmd.Args = []string{processName}
	cmd.Env = append(os.Environ(), configVariable+"="+string(config), "GOMAXPROCS=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = readEnd, callOnWrite(w.config.Paused), os.Stderr
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{w.config.Lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of a signal to the agent's group
	if err := procs.Unmarked(cmd.Start); err != nil {
		_ = orders.Close()
		return nil, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.orders.Close()
	w.process, w.orders = cmd.Process, orders
	for id := range w.containers {
		w.send(order{Guard: &id})
	}
	w.send(order{Deadline: w.deadline})
	return cmd, nil
}

type callOnWrite func()

func (f callOnWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

// send replaces a watchdog that takes no orders; the next is told everything.
func (w *Watchdog) send(o order) {
	var line bytes.Buffer
	_ = json.NewEncoder(&line).Encode(o)
	_ = w.orders.SetWriteDeadline(time.Now().Add(orderPatience))
	if _, err := w.orders.Write(line.Bytes()); err != nil {
		_ = w.process.Kill()
	}
}

// PauseAt has all tasks paused at a time, unless a later call moves it.
// To spare the watchdog a wake-up, that may happen up to slack earlier.
func (w *Watchdog) PauseAt(at time.Time, slack time.Duration) {
	deadline := monotonic() + time.Until(at)
	w.mu.Lock()
	defer w.mu.Unlock()
	if deadline < w.deadline || deadline > w.deadline+slack {
		w.deadline = deadline
		w.send(order{Deadline: deadline})
	}
}

// Guard says that an attempt has containers, until release is called.
func (w *Watchdog) Guard(id model.AttemptID) (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.containers[id] = true
	w.send(order{Guard: &id})
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.containers, id)
		w.send(order{Release: &id})
	}
}

// Close ends the watchdog. No task may be left.
func (w *Watchdog) Close() {
	w.stop()
	<-w.done
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.orders.Close()
}
