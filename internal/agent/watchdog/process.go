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

// order is one line on the watchdog's standard input. The end of that input is
// the agent's death.
type order struct {
	Deadline time.Duration    `json:",omitempty"` // on CLOCK_MONOTONIC
	Guard    *model.AttemptID `json:",omitempty"`
	Release  *model.AttemptID `json:",omitempty"`
}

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
	g := guard{containers: map[model.AttemptID]bool{}}
	err := json.Unmarshal([]byte(text), &g.Config)
	if err == nil {
		err = g.serve()
	}
	if err != nil {
		slog.Error("the watchdog could not end the agent's tasks", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// guard is the watchdog's own end.
type guard struct {
	Config
	containers map[model.AttemptID]bool
}

func (g *guard) serve() error {
	orders := make(chan order)
	go func() {
		defer close(orders)
		for input := json.NewDecoder(os.Stdin); ; {
			var o order
			if input.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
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

func (g *guard) pause() {
	g.Scope.Pause()
	err := g.withEngine(func(ctx context.Context, engine *container.Engine) (err error) {
		for id := range g.containers {
			err = errors.Join(err, engine.Pause(ctx, id))
		}
		return err
	})
	fmt.Println("paused")
	if err != nil {
		slog.Error("the watchdog could not pause the agent's containers", "error", err)
	}
}

func (g *guard) sweep() error {
	return errors.Join(g.Scope.Sweep(), g.withEngine(func(ctx context.Context, engine *container.Engine) error {
		return engine.RemoveAll(ctx)
	}))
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
	return errors.Join(f(ctx, engine), engine.Close())
}
