package watchdog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/model"
)

const (
	processName    = "candor-watchdog"
	configVariable = "CANDOR_WATCHDOG"
)

// order is one line of JSON on the watchdog's standard input. When that input ends, the
// watchdog knows that the agent has died.
type order struct {
	Deadline time.Duration    `json:",omitempty"` // when to pause all tasks, on CLOCK_MONOTONIC
	Guard    *model.AttemptID `json:",omitempty"` // an attempt that now has containers
	Release  *model.AttemptID `json:",omitempty"` // an attempt that no longer has any
}

// monotonic reads a clock that both processes share and that nobody can set.
func monotonic() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}

// Main returns at once, unless this process was started as a watchdog.
func Main() {
	text := os.Getenv(configVariable)
	if text == "" {
		return
	}
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0)
	if err := serve(text); err != nil {
		slog.Error("the watchdog could not end the agent's tasks", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// guard is the state of the watchdog's process.
type guard struct {
	Config
	containers map[model.AttemptID]bool // the attempts that have containers
}

// serve follows the agent's orders until it dies, and then ends its tasks.
func serve(configJSON string) error {
	g := guard{containers: map[model.AttemptID]bool{}}
	if err := json.Unmarshal([]byte(configJSON), &g.Config); err != nil {
		return err
	}
	orders := make(chan order)
	go readOrders(orders)
	var lapse <-chan time.Time
	for {
		select {
		case o, alive := <-orders:
			switch {
			case !alive:
				return g.sweep()
			case o.Guard != nil:
				g.containers[*o.Guard] = true
			case o.Release != nil:
				delete(g.containers, *o.Release)
			case o.Deadline != 0:
				lapse = time.After(o.Deadline - monotonic())
			}
		case <-lapse:
			g.pause()
		}
	}
}

// readOrders passes on the orders from standard input, and closes the channel when that ends.
func readOrders(orders chan<- order) {
	defer close(orders)
	input := json.NewDecoder(os.Stdin)
	for {
		var o order
		if err := input.Decode(&o); err != nil {
			return
		}
		orders <- o
	}
}

// pause stops the processes and containers of all tasks.
func (g *guard) pause() {
	g.Scope.Pause()
	err := g.withEngine(func(ctx context.Context, engine *container.Engine) (err error) {
		for id := range g.containers {
			err = errors.Join(err, engine.Pause(ctx, id))
		}
		return err
	})
	fmt.Println("paused") // Any output makes the agent call Config.Paused.
	if err != nil {
		slog.Error("the watchdog could not pause the agent's containers", "error", err)
	}
}

// sweep ends the processes and containers of all tasks. A failure with the former does not spare the latter.
func (g *guard) sweep() error {
	processesErr := g.Scope.Sweep()
	containersErr := g.withEngine(func(ctx context.Context, engine *container.Engine) error {
		return engine.RemoveAll(ctx)
	})
	return errors.Join(processesErr, containersErr)
}

// withEngine calls f only if some attempt has containers.
func (g *guard) withEngine(f func(context.Context, *container.Engine) error) error {
	if len(g.containers) == 0 {
		return nil
	}
	ctx := context.Background()
	engine, err := container.Connect(ctx, g.EngineID)
	if err != nil {
		return err
	}
	err = f(ctx, engine)
	return errors.Join(err, engine.Close())
}
