package engine

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("a fault in the engine") }

func TestAPanicLeavesTheEngine(t *testing.T) {
	db, err := store.Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The engine logs that it leads, from within its loop.
	e, err := New(ctx, Options{Store: db, Lease: time.Minute, Logger: slog.New(slog.NewTextHandler(panickingWriter{}, nil))})
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if fault := recover(); fault != "a fault in the engine" || ctx.Err() != nil {
			t.Errorf("got the panic %v, with the context's error %v", fault, ctx.Err())
		}
	}()
	e.Run(ctx)
}
