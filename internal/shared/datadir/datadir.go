// Package datadir knows the layout of a server's data folder, which the server
// writes and the client commands read. It is internal to Candor.
package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Dir is the path of a data folder.
type Dir string

// Default is the folder to use when none is named.
func Default() Dir {
	if os.Geteuid() == 0 {
		return "/var/lib/candor"
	}
	if xdg := os.Getenv("XDG_DATA_HOME"); xdg != "" {
		return Dir(filepath.Join(xdg, "candor"))
	}
	return Dir(filepath.Join(os.Getenv("HOME"), ".local", "share", "candor"))
}

// The entries of a data folder.
const (
	AdminToken = "admin-token"
	SecretKey  = "secret-key"
	URL        = "url" // of the running server; written once it accepts jobs
	Postgres   = "postgres"
	LocalNode  = "node"
	NodeName   = "node-name" // absent for "local"
	NodeLog    = "node.log"
	NodeSocket = "node.sock" // where the local node reaches its server
	lockFile   = "server.lock"
	aliveFile  = "url.lock"
)

// Path is the path of an entry.
func (d Dir) Path(entry string) string { return filepath.Join(string(d), entry) }

// Read returns the one line that an entry holds.
func (d Dir) Read(entry string) (string, error) {
	text, err := os.ReadFile(d.Path(entry))
	return strings.TrimSpace(string(text)), err
}

// Write replaces an entry, durably and for its owner's eyes only.
func (d Dir) Write(entry, line string) error {
	draft, err := os.CreateTemp(string(d), entry+".*")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(draft, line)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	if err := os.Rename(draft.Name(), d.Path(entry)); err != nil {
		return err
	}
	folder, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Lock creates the folder and claims it for one server, until release is called
// or the process ends.
func (d Dir) Lock() (release func() error, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock := flock.New(d.Path(lockFile))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	case !locked:
		return nil, fmt.Errorf("another candor server is already using the data folder %s: stop it, or choose another --data-dir", d)
	}
	return lock.Unlock, nil
}

// Announce publishes the server's URL until withdraw is called or the process ends.
func (d Dir) Announce(url string) (withdraw func() error, err error) {
	if err := d.Write(URL, url); err != nil {
		return nil, err
	}
	// A lock of its own, so that a client's look cannot make Lock fail.
	alive := flock.New(d.Path(aliveFile))
	return alive.Unlock, alive.Lock()
}

// ServerURL is the URL of the server that runs on this folder now, if one does.
// The file alone would not do: after a crash, anyone may listen on that port.
func (d Dir) ServerURL() (url string, running bool) {
	alive := flock.New(d.Path(aliveFile), flock.SetFlag(os.O_RDONLY))
	free, err := alive.TryRLock()
	if err != nil || free {
		_ = alive.Close()
		return "", false
	}
	url, err = d.Read(URL)
	return url, err == nil
}
