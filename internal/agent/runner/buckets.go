package runner

import (
	"os"
	"path/filepath"

	"github.com/candor-batch/candor/internal/agent/servermount"
	"github.com/candor-batch/candor/internal/agent/sharedfs"
	"github.com/candor-batch/candor/internal/agent/volumes"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// sharedMountsDir is the folder in VolumesDir that holds the mounts of package sharedfs.
const sharedMountsDir = "candor-buckets"

// openBuckets checks the node's map of buckets, and prepares to open them whole to tasks that are not root.
func (n *Node) openBuckets() (*volumes.Buckets, error) {
	buckets, err := volumes.NewBuckets(n.Buckets)
	if err != nil {
		return nil, err
	}
	if n.StorageDir != "" {
		if err := buckets.SetStorageDir(n.StorageDir); err != nil {
			return nil, err
		}
	}
	private := n.privateFolders()
	buckets.SetPrivate(private)
	if os.Geteuid() != 0 { // Such a node has no volumes, and Probe says so.
		return buckets, nil
	}
	dir, err := filepath.Abs(filepath.Join(n.VolumesDir, sharedMountsDir))
	if err != nil {
		return nil, err
	}
	mounter, err := sharedfs.NewMounter(dir)
	if err != nil {
		n.Logger.Warn("could not remove the mounts of buckets that earlier tasks left", "error", err)
	}
	n.onClose(mounter.Close)
	if len(n.Buckets) > 0 || n.StorageDir != "" {
		if err := mounter.Probe(); err != nil {
			n.warn("in buckets, tasks that are not root can use only the files that their user may, because FUSE is not available: %v", err)
			return buckets, nil
		}
	}
	for _, folder := range buckets.Share(mounter, append(private, os.TempDir())) {
		n.warn("in the bucket folder %s, tasks that are not root can use only the files that their user may, because it holds Candor's own files", folder)
	}
	return buckets, nil
}

// privateFolders lists the folders that hold Candor's own files. A server's local node lies within that server's data folder.
func (n *Node) privateFolders() []string {
	folders := []string{n.DataDir, n.WorkDir, n.VolumesDir}
	if n.StorageDir != "" {
		folders = append(folders, n.StorageDir)
	}
	server := datadir.Dir(filepath.Dir(n.DataDir))
	_, err := os.Lstat(server.Path(datadir.NodeLog))
	if err == nil && server.Path(datadir.LocalNode) == n.DataDir {
		folders = append(folders, string(server))
	}
	return folders
}

// allowedBuckets lists the buckets, and folders of buckets, that the task may mount.
func (a *Attempt) allowedBuckets() []string {
	if a.task.Confinement == nil {
		return []string{"*"}
	}
	return a.task.Confinement.Buckets
}

// serverBuckets is nil if the server is of a release that serves none.
func (a *Attempt) serverBuckets() *volumes.ServerBuckets {
	storage := a.task.Storage
	if storage == nil {
		return nil
	}
	return &volumes.ServerBuckets{Names: storage.Buckets, Server: servermount.Server{Upstream: a.node.Upstream, Token: storage.Token}}
}

// RunHelper does the work of one of the runner's helper processes and exits, if this process was started as one.
func RunHelper() {
	sharedfs.RunHelper()
	servermount.RunHelper()
}
