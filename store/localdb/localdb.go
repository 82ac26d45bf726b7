// Package localdb runs the system's Postgres from a folder, for a server that
// was given no database of its own. It is internal to Candor.
//
// Postgres gets the folder as an open descriptor, never as a path, and that
// descriptor does two jobs. As /proc/self/fd/N it is a name short enough for a
// socket that needs no access to the folders above. And it carries a flock,
// which every Postgres process inherits, so the kernel knows whether any of
// them still lives; a process id in a file cannot tell that after a crash.
package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	superuser = "candor"
	database  = "candor"
	port      = "5432" // It only names the socket. Nothing listens on TCP.

	pollInterval = 5 * time.Millisecond
	// exitTimeout is how long Postgres's processes get to exit.
	exitTimeout = time.Minute
)

// Options say how to start Postgres. One that is adopted stays as it was started.
type Options struct {
	// NoSync turns fsync off, so a power failure may ruin the data.
	NoSync bool
	// ExitWithCaller ends Postgres if this process dies without calling Stop.
	ExitWithCaller bool
	// Revive starts Postgres again if it exits. Done then says that this has failed.
	Revive bool
}

// DB is a running Postgres.
type DB struct {
	folder     *os.File
	reviving   sync.Mutex
	postmaster *postmaster
	stopping   chan struct{}
	done       chan struct{}
	stop       func() error
}

// Start returns once the Postgres in dir accepts connections. It creates the
// data if dir is missing or empty, and adopts a Postgres that an earlier caller
// left running. The caller makes sure that it is dir's only user. Ctx limits
// the start alone.
func Start(ctx context.Context, dir string, opts Options) (*DB, error) {
	c, err := inspect(dir)
	if err != nil {
		return nil, err
	}
	if c.isNew {
		if err := c.create(ctx, opts); err != nil {
			return nil, fmt.Errorf("create the Postgres data in %s: %w", dir, err)
		}
	}
	folder, err := os.Open(c.dir)
	if err != nil {
		return nil, err
	}
	p, err := c.bringUp(ctx, folder, opts)
	if err != nil {
		_ = folder.Close()
		return nil, fmt.Errorf("start Postgres in %s: %w", dir, err)
	}
	db := &DB{folder: folder, postmaster: p, stopping: make(chan struct{}), done: make(chan struct{})}
	db.stop = sync.OnceValue(func() error {
		close(db.stopping)
		db.reviving.Lock()
		defer db.reviving.Unlock()
		return errors.Join(db.postmaster.shutDown(), folder.Close())
	})
	go db.watch(c, opts)
	return db, nil
}

// Check reports what would keep Start from trying, such as a [MissingError] or
// a [VersionError]. It writes nothing.
func Check(dir string) error {
	_, err := inspect(dir)
	return err
}

// URL is a pgx connection string. It holds in this process only, until Stop.
func (db *DB) URL() string { return connString(db.folder, database) }

// Stop ends all sessions, shuts Postgres down cleanly and waits for it.
func (db *DB) Stop() error { return db.stop() }

// Done is closed if Postgres exits before Stop is called.
func (db *DB) Done() <-chan struct{} { return db.done }

func (db *DB) watch(c *cluster, opts Options) {
	for {
		<-db.postmaster.exited
		if db.isStopping() {
			return
		}
		if !opts.Revive || !db.revive(c, opts) {
			close(db.done)
			return
		}
	}
}

func (db *DB) isStopping() bool {
	select {
	case <-db.stopping:
		return true
	default:
		return false
	}
}

// revive tries for a while, as a disk may be full for a moment.
func (db *DB) revive(c *cluster, opts Options) bool {
	db.reviving.Lock()
	defer db.reviving.Unlock()
	deadline := time.Now().Add(exitTimeout)
	for !db.isStopping() {
		time.Sleep(time.Second) // A Postgres that crashes at once must not be started in a tight loop.
		p, err := c.bringUp(context.Background(), db.folder, opts)
		if err == nil {
			db.postmaster = p
			return true
		}
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// bringUp returns a postmaster that accepts connections.
func (c *cluster) bringUp(ctx context.Context, folder *os.File, opts Options) (*postmaster, error) {
	for {
		p, err := c.launchOrAdopt(ctx, folder, opts)
		if err != nil {
			return nil, err
		}
		switch err := awaitReady(ctx, folder, p); {
		case err == nil:
			return p, nil
		case !errors.Is(err, errExited):
			return nil, errors.Join(err, p.shutDown())
		case !p.adopted:
			return nil, fmt.Errorf("%w; the end of %s:\n%s", err, filepath.Join(c.dir, logFile), c.logTail())
		}
		// The adopted one was on its way out.
	}
}

var errExited = errors.New("it exited")

// awaitReady sets no time limit, because recovery after a crash can be long.
func awaitReady(ctx context.Context, folder *os.File, p *postmaster) error {
	for {
		err := ensureDatabase(ctx, folder)
		if err == nil || !isTransient(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.exited:
			return errExited
		case <-time.After(pollInterval):
		}
	}
}

// isTransient tells a Postgres that is starting or stopping from one that refuses us.
func isTransient(err error) bool {
	answer, answered := errors.AsType[*pgconn.PgError](err)
	return !answered || pgerrcode.IsOperatorIntervention(answer.Code)
}

func ensureDatabase(ctx context.Context, folder *os.File) error {
	conn, err := pgx.Connect(ctx, connString(folder, database))
	if err == nil {
		return conn.Close(ctx)
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); !ok || answer.Code != pgerrcode.InvalidCatalogName {
		return err
	}
	conn, err = pgx.Connect(ctx, connString(folder, "template1"))
	if err != nil {
		return err
	}
	// Taking over initdb's empty database saves copying 300 files.
	_, err = conn.Exec(ctx, "ALTER DATABASE postgres RENAME TO "+database)
	return errors.Join(err, conn.Close(ctx))
}

func connString(folder *os.File, name string) string {
	return fmt.Sprintf("postgres://%s@/%s?host=%s&port=%s&sslmode=disable", superuser, name, fdPath(folder), port)
}

func fdPath(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
