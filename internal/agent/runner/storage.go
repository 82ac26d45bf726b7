package runner

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/internal/shared/podproto"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// containerStorageDir is where a container sees gsutil's files.
const containerStorageDir = "/.candor/storage"

// maxAuthoritiesBytes is the size of the largest file of a job's own authorities that gets the endpoint's added.
const maxAuthoritiesBytes = 1 << 20

// nodeStorage is the part of a Node that lets its tasks' gsutil and gcloud reach buckets.
type nodeStorage struct {
	storage *storageproxy.Endpoint

	storageMu   sync.Mutex
	storageDirs map[storageDirKey]string
}

// storageDirKey says which tasks can share a folder of gsutil's files.
type storageDirKey struct {
	site   *storageproxy.Site
	parent string // the folder that holds it; "" for the one that sandboxes can show
	seenAt string // "" if tasks see it at its own path
}

// attemptStorage is one attempt's use of the storage endpoint.
type attemptStorage struct {
	storageGrant *storageproxy.Grant // nil if the server has no buckets
	// These are for scripts, and for all of a pod.
	storageSite     *storageproxy.Site
	storageDir      string
	storageSettings gateway.TaskSettings
}

func (n *Node) openStorage() (err error) {
	n.storage, err = storageproxy.New(n.Upstream)
	if err != nil {
		return err
	}
	n.storageDirs = map[storageDirKey]string{}
	n.onClose(func() {
		n.storage.Close()
		for _, dir := range n.storageDirs {
			_ = remove.Tree(dir) // The next supervisor tries again.
		}
	})
	return nil
}

// findStorageDir returns a folder with a site's files, and makes it if it is missing.
func (n *Node) findStorageDir(key storageDirKey) (dir string, err error) {
	n.storageMu.Lock()
	defer n.storageMu.Unlock()
	if dir, found := n.storageDirs[key]; found && (key.parent != os.TempDir() || isIntact(dir)) {
		return dir, nil
	}
	if key.parent == "" {
		dir, err = n.sandboxes.MakeDir("storage-")
	} else {
		dir, err = os.MkdirTemp(key.parent, n.Workspaces.prefix)
	}
	if err != nil {
		return "", err
	}
	if err := key.site.WriteFiles(dir, cmp.Or(key.seenAt, dir)); err != nil {
		return "", errors.Join(err, remove.Tree(dir))
	}
	n.storageDirs[key] = dir
	return dir, nil
}

// isIntact reports whether a folder in /tmp has been neither cleaned out nor replaced by another user's.
func isIntact(dir string) bool {
	for _, path := range []string{dir, dir + "/" + storageproxy.BotoFile, dir + "/" + storageproxy.AuthoritiesFile} {
		var info syscall.Stat_t
		if syscall.Lstat(path, &info) != nil || int(info.Uid) != os.Geteuid() {
			return false
		}
	}
	return true
}

// offerStorage admits the attempt to the node's storage endpoint. It comes before the sandbox, which has to show gsutil's files.
func (a *Attempt) offerStorage() error {
	if a.task.Storage == nil {
		return nil
	}
	site, err := a.node.storage.Site(storageproxy.Loopback)
	if err != nil {
		return nodeFault{err}
	}
	key := storageDirKey{site: site}
	switch {
	case a.node.Pod != nil:
		key.parent = podproto.Dir
	case !a.needsSandbox():
		key.parent = a.node.Workspaces.parentFor(a.user)
	}
	a.storageDir, err = a.node.findStorageDir(key)
	if err != nil {
		return nodeFault{fmt.Errorf("make the task's folder of storage settings: %w", err)}
	}
	a.storageSite = site
	a.storageGrant = a.node.storage.Grant(a.task.Storage)
	a.storageSettings = a.storageGrant.Settings(site, a.storageDir)
	a.undo = append(a.undo, func() error {
		a.storageGrant.Revoke()
		return nil
	})
	return nil
}

// addStorageEnv points the tools of a script or a step at the endpoint.
func (a *Attempt) addStorageEnv(v variables, note func(string)) {
	if a.storageGrant == nil {
		return
	}
	settings := a.storageSettings
	settings.AddAuthority = a.addAuthority
	settings.Apply(v)
	a.storageGrant.UseProxyOf(v)
	if a.canWriteHome(v["HOME"]) {
		return
	}
	err := gateway.MoveState(v, a.workspace.workDir(), func(name, text string) (string, error) {
		return a.workspace.write(name, text, 0o644)
	})
	if err != nil {
		note("gsutil has no folder for its own files: " + err.Error())
	}
}

// withoutStorageKey masks the attempt's key. Each node of a job has its own, so a step's output is masked where it is written.
func (a *Attempt) withoutStorageKey(sink io.WriteCloser) io.WriteCloser {
	if a.storageGrant == nil {
		return sink
	}
	return tasklog.Mask(sink, a.storageGrant.Key)
}

// addAuthority is gateway.TaskSettings.AddAuthority for scripts.
func (a *Attempt) addAuthority(own string) string {
	if own == storageproxy.NodeAuthorities() {
		return a.storageDir + "/" + storageproxy.AuthoritiesFile
	}
	if !filepath.IsAbs(own) {
		return ""
	}
	_, text, err := a.readScript(own, maxAuthoritiesBytes+1)
	if err != nil || len(text) > maxAuthoritiesBytes {
		return ""
	}
	// Runnables that run at the same time may have different files.
	name := fmt.Sprintf("%08x-%s", crc32.ChecksumIEEE(text), gateway.AuthoritiesSuffix)
	path, err := a.workspace.write(name, string(a.storageSite.WithAuthority(text)), 0o600)
	if err != nil {
		return ""
	}
	return path
}

// canWriteHome is false for one thing above all: sbatch passes on the submitter's HOME, which is closed to the project's user.
func (a *Attempt) canWriteHome(home string) bool {
	if home == "" || home == a.workspace.workDir() || a.user.uid == 0 {
		return true
	}
	return a.asUser(func() error { return unix.Faccessat(unix.AT_FDCWD, home, unix.W_OK|unix.X_OK, unix.AT_EACCESS) }) == nil
}

// containerStorage is the endpoint as a container.Service.
type containerStorage struct{ attempt *Attempt }

func (c containerStorage) Offer(host string, env map[string]string) ([]volumes.Folder, error) {
	node := c.attempt.node
	site, err := node.storage.Site(host)
	if err != nil {
		return nil, err
	}
	dir, err := node.findStorageDir(storageDirKey{site: site, parent: node.WorkDir, seenAt: containerStorageDir})
	if err != nil {
		return nil, err
	}
	grant := c.attempt.storageGrant
	grant.Settings(site, containerStorageDir).Apply(env)
	grant.UseProxyOf(env)
	// Under an agent that is not root, a bound folder would cost the container its HOME. Files do not.
	var files []volumes.Folder
	for _, name := range []string{storageproxy.BotoFile, storageproxy.AuthoritiesFile} {
		files = append(files, volumes.Folder{Source: filepath.Join(dir, name), MountPath: filepath.Join(containerStorageDir, name)})
	}
	return files, nil
}

func (c containerStorage) Listen() (stop func(), err error) {
	site, err := c.attempt.node.storage.Site(storageproxy.Loopback)
	if err != nil {
		return nil, err
	}
	return site.ListenAgain(c.attempt.storageGrant)
}
