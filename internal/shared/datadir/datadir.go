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
	"github.com/google/renameio/v2"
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
	Buckets    = "buckets" // the projects' own, unless --storage-dir names another folder
	LocalNode  = "node"
	NodeName   = "node-name" // absent if the local node has the default name, "local"
	NodeLog    = "node.log"
	NodeSocket = "node.sock" // where the local node reaches its server
	lockFile   = "server.lock"
	aliveFile  = "url.lock"
)

// AgentPID is the entry of an agent's data folder, such as LocalNode, that holds its process id.
// The agent keeps it locked with flock for as long as it lives.
const AgentPID = "agent.pid"

// Path is the path of an entry.
func (d Dir) Path(entry string) string { return filepath.Join(string(d), entry) }

// Read returns the one line that an entry holds.
func (d Dir) Read(entry string) (string, error) {
	text, err := os.ReadFile(d.Path(entry))
	return strings.TrimSpace(string(text)), err
}

// Write replaces an entry atomically and durably. Only the folder's owner may read it.
func (d Dir) Write(entry, line string) error {
	// The draft stays in this folder, because an entry may be a secret.
	draft, err := renameio.NewPendingFile(d.Path(entry), renameio.WithTempDir(string(d)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer draft.Cleanup() //nolint:errcheck // It has work to do only after another error.
	if _, err := fmt.Fprintln(draft, line); err != nil {
		return err
	}
	if err := draft.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return d.sync()
}

// sync makes a rename in the folder survive a power cut. renameio syncs only the file.
func (d Dir) sync() error {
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
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another candor server is already using the data folder %s: stop it, or choose another --data-dir", d)
	}
	return lock.Unlock, nil
}

// Announce publishes the server's URL until withdraw is called or the process ends.
func (d Dir) Announce(url string) (withdraw func() error, err error) {
	if err := d.Write(URL, url); err != nil {
		return nil, err
	}
	// Clients test this lock to see whether the server runs. If they tested the folder's
	// main lock, they could make a starting server's Lock fail.
	alive := flock.New(d.Path(aliveFile))
	return alive.Unlock, alive.Lock()
}

// ServerURL returns the URL of the server that runs on this folder now, if one does. It does
// not trust the URL file alone, because after a crash anyone may be listening on that port.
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
