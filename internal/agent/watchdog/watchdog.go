// Package watchdog runs a second process beside the agent. It pauses the agent's tasks if
// the agent freezes, and ends them if the agent dies. It is internal to Candor.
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

// Watchdog is the agent's handle on the watchdog's process. It restarts that process if it dies.
type Watchdog struct {
	config Config
	stop   context.CancelFunc
	done   chan struct{}

	mu         sync.Mutex
	process    *os.Process
	orders     *os.File
	deadline   time.Duration
	containers map[model.AttemptID]bool // the attempts that have containers
}

// Start starts a copy of the running program as the watchdog. The program's main must call Main first.
func Start(config Config, logger *slog.Logger) (*Watchdog, error) {
	ctx, stop := context.WithCancel(context.Background())
	w := &Watchdog{config: config, stop: stop, done: make(chan struct{}), containers: map[model.AttemptID]bool{}}
	cmd, err := w.spawn(ctx)
	if err != nil {
		stop()
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	go w.keepAlive(ctx, cmd, logger)
	return w, nil
}

const (
	respawnDelay = 250 * time.Millisecond
	// orderTimeout is how long a full pipe may hold up the agent.
	orderTimeout = time.Second
)

// keepAlive starts another process whenever the watchdog's ends, until ctx does.
func (w *Watchdog) keepAlive(ctx context.Context, cmd *exec.Cmd, logger *slog.Logger) {
	defer close(w.done)
	err := cmd.Wait()
	for ctx.Err() == nil {
		logger.Warn("the watchdog has ended; starting another", "error", err)
		select {
		case <-time.After(respawnDelay):
		case <-ctx.Done():
		}
		cmd, err = w.spawn(ctx)
		if err == nil {
			err = cmd.Wait()
		}
	}
}

// spawn starts a watchdog's process and sends it the current state.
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
	cmd := exec.CommandContext(ctx, "/proc/self/exe") // This path works even after an upgrade has replaced the file.
	cmd.Args = []string{processName}
	cmd.Env = append(os.Environ(), configVariable+"="+string(config), "GOMAXPROCS=1")
	cmd.Stdin = readEnd
	cmd.Stdout = callOnWrite(w.config.Paused)
	cmd.Stderr = os.Stderr
	cmd.Dir = "/"
	cmd.ExtraFiles = []*os.File{w.config.Lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // A signal to the agent's process group must not reach it.
	if err := procs.Unmarked(cmd.Start); err != nil {
		_ = orders.Close()
		return nil, err
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.orders.Close()
	w.process = cmd.Process
	w.orders = orders
	for id := range w.containers {
		w.send(order{Guard: &id})
	}
	w.send(order{Deadline: w.deadline})
	return cmd, nil
}

// callOnWrite is a writer that discards the data and calls a function.
type callOnWrite func()

func (f callOnWrite) Write(data []byte) (int, error) {
	f()
	return len(data), nil
}

// send writes an order. It kills a watchdog that does not accept it, because keepAlive
// then starts another and sends that one the whole state. The caller holds w.mu.
func (w *Watchdog) send(o order) {
	var line bytes.Buffer
	_ = json.NewEncoder(&line).Encode(o)
	_ = w.orders.SetWriteDeadline(time.Now().Add(orderTimeout))
	if _, err := w.orders.Write(line.Bytes()); err != nil {
		_ = w.process.Kill()
	}
}

// PauseAt has the watchdog pause all tasks at a time, unless a later call moves it. A
// move forward by no more than slack is not sent, which spares the watchdog a wake-up.
func (w *Watchdog) PauseAt(at time.Time, slack time.Duration) {
	deadline := monotonic() + time.Until(at)
	w.mu.Lock()
	defer w.mu.Unlock()
	if deadline < w.deadline || deadline > w.deadline+slack {
		w.deadline = deadline
		w.send(order{Deadline: deadline})
	}
}

// Guard tells the watchdog that an attempt has containers, until release is called.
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

// Close ends the watchdog. All tasks must have ended.
func (w *Watchdog) Close() {
	w.stop()
	<-w.done
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.orders.Close()
}
