// Package server is `candor serve`: it starts Candor's parts in order and stops
// them in reverse. It is internal to Candor.
package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/logs"
	"github.com/candor-batch/candor/internal/shared/collector"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/provisioner/local"
	"github.com/candor-batch/candor/server/agentapi"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/localdb"
)

// server is one run of the program.
type server struct {
	*Config
	ctx  context.Context // ends when the server is to stop
	fail context.CancelCauseFunc
	// stops undo the steps of the start so far.
	stops []func() error
}

// Run serves until ctx ends, which is a clean stop, or until a part fails.
func Run(ctx context.Context, config Config) error {
	collector.Tune(50) // A large heap here is nearly all waiting jobs, which last, so it need not double.
	s := &server{Config: &config}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	defer s.fail(nil)
	if err := s.start(); err != nil {
		s.fail(err)
	}
	<-s.ctx.Done()
	var err error
	if ctx.Err() == nil {
		err = context.Cause(s.ctx)
	} else {
		s.Logger.Info("stopping")
	}
	for i := len(s.stops) - 1; i >= 0; i-- {
		err = errors.Join(err, s.stops[i]())
	}
	return err
}

func (s *server) onStop(stop func() error) { s.stops = append(s.stops, stop) }

// keep runs a part until its turn to stop. Its error before then stops the server.
func (s *server) keep(part func(context.Context) error) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(s.ctx))
	done := make(chan error, 1)
	go func() {
		defer close(done)
		err := part(ctx)
		if ctx.Err() != nil {
			done <- err
		} else if err != nil {
			s.fail(err)
		}
	}()
	s.onStop(func() error {
		cancel(context.Cause(s.ctx))
		return <-done
	})
}

// keepRunning is keep for a part that cannot fail.
func (s *server) keepRunning(part func(context.Context)) {
	s.keep(func(ctx context.Context) error {
		part(ctx)
		return nil
	})
}

func (s *server) start() error {
	folder, err := filepath.Abs(string(s.DataDir))
	if err != nil {
		return err
	}
	s.DataDir = datadir.Dir(folder)
	if s.DatabaseURL == "" {
		if err := localdb.Check(s.DataDir.Path(datadir.Postgres)); err != nil {
			return err
		}
	}
	unlock, err := s.DataDir.Lock()
	if err != nil {
		return err
	}
	s.onStop(unlock)
	s.copyAgentProgram()
	port, err := listen(s.Config)
	if err != nil {
		return err
	}
	database, err := s.openDatabase()
	if err != nil {
		return err
	}
	p, err := wire(s.ctx, s.Config, database, port.url)
	if err != nil {
		return err
	}

	if disk := p.logs.Disk; disk != nil {
		s.keepRunning(func(ctx context.Context) { disk.Watch(ctx, s.Logger) })
	}
	s.keepRunning(p.logs.Run)
	s.keepRunning(p.engine.Run)
	s.keepRunning(p.jobs.Run)
	s.keepRunning(p.buckets.Run)
	s.keepRunning(func(ctx context.Context) { p.answerRollCalls(ctx, port.url) })
	s.keep(func(ctx context.Context) error { return serveHTTP(ctx, port, p.public, s.Logger) })
	if err := s.startLocalNode(p); err != nil {
		return err
	}
	withdraw, err := s.DataDir.Announce(port.url)
	if err != nil {
		return err
	}
	s.onStop(withdraw)
	close(p.ready)
	s.Logger.Info("Candor is ready", "url", port.url, "data", s.DataDir)
	return nil
}

func (s *server) openDatabase() (*store.Store, error) {
	url := s.DatabaseURL
	if url == "" {
		logs.RemoveBallast(s.DataDir.Path(datadir.Postgres))
		postgres, err := localdb.Start(s.ctx, s.DataDir.Path(datadir.Postgres), localdb.Options{Revive: true})
		if err != nil {
			return nil, err
		}
		s.onStop(postgres.Stop)
		s.keep(func(ctx context.Context) error {
			select {
			case <-postgres.Done():
				return fmt.Errorf("the embedded Postgres has exited and does not start again; its log is in %s", s.DataDir.Path(datadir.Postgres))
			case <-ctx.Done():
				return nil
			}
		})
		url = postgres.URL()
	}
	database, err := store.Open(s.ctx, url)
	if err != nil {
		return nil, err
	}
	s.onStop(func() error {
		database.Close()
		return nil
	})
	return database, nil
}

// nodeTimeout is how long the start waits for a leader, and then for the local node.
const nodeTimeout = 10 * time.Second

// await polls a condition until it holds or the server stops. It reports false after nodeTimeout.
func (s *server) await(holds func() bool) bool {
	deadline := time.Now().Add(nodeTimeout)
	for !holds() && s.ctx.Err() == nil {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(time.Millisecond)
	}
	return true
}

// startLocalNode waits for the node, so that a first job finds it there.
func (s *server) startLocalNode(p *parts) error {
	s.await(func() bool { return p.engine.Leading() || p.engine.Leader() != nil })
	if err := s.nameLocalNode(p.engine.Leader() != nil); err != nil {
		return err
	}
	node := &local.Node{Program: s.AgentProgram, Folder: s.DataDir, Name: s.LocalName, StorageDir: s.storageDir(), Flags: s.LocalFlags, Logger: s.Logger}
	socket, err := s.DataDir.Listen(datadir.NodeSocket)
	if err != nil {
		return err
	}
	s.keep(func(ctx context.Context) error {
		return serveHTTP(agentapi.Trusted(ctx), socket, p.localNode, s.Logger)
	})
	if s.NoLocalNode {
		return node.Retire()
	}
	joined := make(chan struct{})
	defer close(joined)
	s.keep(func(ctx context.Context) error { return node.Run(ctx, joined) })
	if !s.await(func() bool { return p.engine.Leader() != nil || p.engine.Connected(s.ctx, s.LocalName) }) {
		s.Logger.Warn("the local node has not joined yet", "log", s.DataDir.Path(datadir.NodeLog))
	}
	return s.ctx.Err()
}

// nameLocalNode keeps the node of a server that joins others from taking the first one's name.
func (s *server) nameLocalNode(amongOthers bool) error {
	if s.LocalName != "" || s.NoLocalNode {
		return nil
	}
	s.LocalName = "local"
	if kept, err := s.DataDir.Read(datadir.NodeName); err == nil {
		s.LocalName = kept
		return nil
	}
	if _, err := os.Stat(s.DataDir.Path(datadir.LocalNode)); amongOthers && err != nil {
		s.LocalName += "-" + strings.ToLower(rand.Text()[:4])
		return s.DataDir.Write(datadir.NodeName, s.LocalName)
	}
	return nil
}
