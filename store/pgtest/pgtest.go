// Package pgtest gives each test an empty database in a real Postgres, one
// Postgres to a test binary. It is internal to Candor.
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/store/localdb"
)

var (
	// postgres starts on first use, so a run that needs no database pays nothing.
	postgres  func() (*localdb.DB, error)
	databases atomic.Int64
)

// Main runs the tests, removes their Postgres and returns the exit code.
func Main(m *testing.M) int {
	cleanUp := func() error { return nil }
	postgres = sync.OnceValues(func() (*localdb.DB, error) {
		dir, err := os.MkdirTemp("", "candor-pgtest-")
		if err != nil {
			return nil, err
		}
		db, err := localdb.Start(context.Background(), filepath.Join(dir, "postgres"),
			localdb.Options{NoSync: true, ExitWithCaller: true})
		if err != nil {
			return nil, errors.Join(err, remove.Tree(dir))
		}
		cleanUp = func() error { return errors.Join(db.Stop(), remove.Tree(dir)) }
		return db, nil
	})
	code := m.Run()
	if err := cleanUp(); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return 1
	}
	return code
}

// URL creates a database that is dropped when t ends. Its connection string
// also works in child processes of the same user. Advisory locks and
// notifications stay within a database, so tests may run in parallel.
func URL(t testing.TB) string {
	t.Helper()
	if postgres == nil {
		t.Fatal("pgtest: TestMain must call pgtest.Main")
	}
	db, err := postgres()
	if err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprintf("test%d", databases.Add(1))
	execute(t, db, "CREATE DATABASE "+name+" TEMPLATE template0")
	t.Cleanup(func() { execute(t, db, "DROP DATABASE "+name+" WITH (FORCE)") })

	u, err := url.Parse(strings.Replace(db.URL(), "/proc/self/", fmt.Sprintf("/proc/%d/", os.Getpid()), 1))
	if err != nil {
		t.Fatal(err)
	}
	u.Path = "/" + name
	return u.String()
}

func execute(t testing.TB, db *localdb.DB, statement string) {
	t.Helper()
	ctx := context.Background() // t.Context ends before the cleanups run
	conn, err := pgx.Connect(ctx, db.URL())
	if err == nil {
		_, err = conn.Exec(ctx, statement)
		err = errors.Join(err, conn.Close(ctx))
	}
	if err != nil {
		t.Fatalf("pgtest: %s: %v", statement, err)
	}
}
