package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/candor-batch/candor/internal/shared/datadir"
)

// identityFile is an entry of an agent's data folder. contract.Slot names the supervisors' entries.
const identityFile = "identity.json"

const (
	identityVersion = 1
	// pidLockTimeout allows for another program that takes the lock briefly, to see whether an agent runs.
	pidLockTimeout = 300 * time.Millisecond
)

// identity is what the server knows a node by. It is stored in identityFile.
type identity struct {
	Version    int    `json:"version"`
	AgentID    string `json:"agentId"`
	Name       string `json:"name"`
	Credential string `json:"credential,omitempty"`
}

// folder is a data folder that this agent has to itself.
type folder struct {
	datadir.Dir
	identity identity
	pid      *os.File // open and locked
}

// openFolder creates and locks a data folder, and loads the identity of the node called name.
func openFolder(ctx context.Context, dir, name string) (*folder, error) {
	dir, err := createFolder(dir)
	if err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	f := &folder{Dir: datadir.Dir(dir)}
	f.pid, err = lock(ctx, f.Path(datadir.AgentPID), pidLockTimeout)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another agent is already using the data folder %s: stop it, or choose another --data-dir", dir)
	}
	if err != nil {
		return nil, err
	}
	if err := f.takeOver(ctx, name); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// createFolder creates a folder if it is missing, and returns its absolute path without links.
func createFolder(dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// takeOver publishes this agent's process id, and loads the identity.
func (f *folder) takeOver(ctx context.Context, name string) error {
	// The id is padded and overwrites the last one, so that an agent can be restarted on a full disk.
	if _, err := f.pid.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0); err != nil {
		return err
	}
	return f.loadIdentity(ctx, name)
}

// lock opens a file and waits up to timeout for an exclusive flock on it. A lock
// library would hide the open file, which a supervisor has to inherit.
func lock(ctx context.Context, path string, timeout time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(timeout)
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		canWait := ctx.Err() == nil && time.Now().Before(deadline)
		if !errors.Is(err, syscall.EWOULDBLOCK) || !canWait {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (f *folder) loadIdentity(ctx context.Context, name string) error {
	stored, err := readIdentity(f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		// The new id is saved before the node joins. Otherwise a crash during the join
		// would bring the node back under another id, as if it were a second agent.
		f.identity = identity{Version: identityVersion, AgentID: rand.Text(), Name: name}
		return f.saveCredential("")
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", f.Path(identityFile), err)
	}
	if stored.Name != name {
		if BusyNode(ctx, f.Dir) != "" {
			return fmt.Errorf("tasks of the node %s still run in %s: start it under that name, and stop it with SIGTERM before you rename it", stored.Name, f.Dir)
		}
		stored.Name = name
		stored.Credential = "" // It is valid only for the old name.
	}
	f.identity = stored
	return nil
}

func readIdentity(dir datadir.Dir) (identity, error) {
	text, err := dir.Read(identityFile)
	if err != nil {
		return identity{}, err
	}
	var stored identity
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return identity{}, err
	}
	if stored.Version != identityVersion {
		return identity{}, fmt.Errorf("it has format %d, and this agent reads %d", stored.Version, identityVersion)
	}
	return stored, nil
}

func (f *folder) saveCredential(credential string) error {
	f.identity.Credential = credential
	text, err := json.Marshal(f.identity)
	if err != nil {
		return fmt.Errorf("encode the node's identity: %w", err)
	}
	if err := f.Write(identityFile, string(text)); err != nil {
		return fmt.Errorf("save the node's identity: %w", err)
	}
	return nil
}

func (f *folder) close() { _ = f.pid.Close() }
