package supervisor

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	ossignal "os/signal"
	"runtime/debug"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/idle"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/collector"
)

// ProcessName is the first argument of a supervisor's process, by which the program knows what to be.
const ProcessName = "candor-supervisor"

// The files that a supervisor's process is started with, after the standard three.
const (
	watchFD = 3 // a socket that carries the Config, and is a watch from then on
	lockFD  = 4 // the slot's lock, which the agent has taken
)

// Main returns at once, unless this process was started as a supervisor.
func Main() {
	if os.Args[0] != ProcessName {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte("candor-super"), 0) // The kernel keeps only 15 characters.
	logger := slog.New(slog.NewTextHandler(os.Stderr, nil))
	if err := serveAsProcess(logger); err != nil {
		logger.Error("the supervisor has failed", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveAsProcess(logger *slog.Logger) error {
	syscall.CloseOnExec(lockFD)
	watch, err := FileConn(os.NewFile(watchFD, "watch"))
	if err != nil {
		return err
	}
	var config Config
	if _, err := watch.Receive(&config); err != nil {
		return fmt.Errorf("read the settings: %w", err)
	}
	// A supervisor has no terminal, so a SIGHUP was meant for the agent.
	ossignal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	ctx, _ := ossignal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	// Each sandbox holds a thread, and Go would end the process at 10,000.
	debug.SetMaxThreads(math.MaxInt32)
	collector.Tune(100)
	go idle.ReleaseMemory(ctx)
	return Run(ctx, config, watch, logger)
}

// FileConn makes a connection of one end of a socket pair, and closes the file.
func FileConn(file *os.File) (*contract.Conn, error) {
	defer file.Close()
	socket, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return contract.NewConn(socket.(*net.UnixConn)), nil
}
