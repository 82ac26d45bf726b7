package agent

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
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

// The entries of an agent's data folder, beside PIDFile.
const (
	identityFile = "identity.json"
	pullsFile    = "pulls.json"
	watchdogLock = "watchdog.lock"
	spoolDir     = "spool"
	volumesDir   = "volumes"
	workDir      = "work"
)

const (
	identityVersion = 1
	// pidPatience outlasts another program's look at the lock.
	pidPatience = 300 * time.Millisecond
	// sweepPatience is how long the last agent's watchdog may take to end its tasks.
	sweepPatience = 3 * time.Minute
)

// identity is who a node is to its server.
type identity struct {
	Version    int    `json:"version"`
	AgentID    string `json:"agentId"`
	Name       string `json:"name"`
	Credential string `json:"credential,omitempty"`
}

// folder is a data folder that this agent has to itself.
type folder struct {
	datadir.Dir
	identity      identity
	pid, watchdog *os.File
}

func openFolder(ctx context.Context, dir, name string) (_ *folder, err error) {
	if err = os.MkdirAll(dir, 0o700); err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	f := &folder{Dir: datadir.Dir(dir)}
	if f.pid, err = lock(ctx, f.Path(PIDFile), pidPatience); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("another agent is already using the data folder %s: stop it, or choose another --data-dir", dir)
	} else if err != nil {
		return nil, err
	}
	err = os.WriteFile(f.Path(PIDFile), fmt.Appendln(nil, os.Getpid()), 0o600)
	if err == nil {
		f.watchdog, err = lock(ctx, f.Path(watchdogLock), sweepPatience)
	}
	if err == nil {
		err = f.loadIdentity(name)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// lock returns the open file, unlike a lock library: the watchdog inherits it.
func lock(ctx context.Context, path string, patience time.Duration) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil || time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
		}
	}
}

func (f *folder) loadIdentity(name string) error {
	text, err := f.Read(identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		// Saved before the join, so that a crash in it does not make this a second agent.
		f.identity = identity{Version: identityVersion, AgentID: rand.Text(), Name: name}
		return f.saveCredential("")
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), &f.identity)
	}
	if err == nil && f.identity.Version != identityVersion {
		err = fmt.Errorf("it has format %d, and this agent reads %d", f.identity.Version, identityVersion)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", f.Path(identityFile), err)
	}
	if f.identity.Name != name { // the credential is that of the old name
		f.identity.Name, f.identity.Credential = name, ""
	}
	return nil
}

func (f *folder) saveCredential(credential string) error {
	f.identity.Credential = credential
	text, err := json.Marshal(f.identity)
	if err == nil {
		err = f.Write(identityFile, string(text))
	}
	if err != nil {
		return fmt.Errorf("save the node's identity: %w", err)
	}
	return nil
}

// digest differs between the agents of a machine, even if one's folder is a copy
// of another's. It tells whose processes, containers and files are whose.
func (f *folder) digest() []byte {
	sum := sha256.Sum256([]byte(f.identity.AgentID + string(f.Dir)))
	return sum[:8]
}

func (f *folder) instance() string { return hex.EncodeToString(f.digest()) }
func (f *folder) number() uint32   { return binary.BigEndian.Uint32(f.digest()) }

func (f *folder) close() {
	_ = f.watchdog.Close()
	_ = f.pid.Truncate(0)
	_ = f.pid.Close()
}
