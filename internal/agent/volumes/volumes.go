// Package volumes turns a task's volumes into folders on the node, and shows
// them to its scripts at their mount paths. It is internal to Candor.
//
// The agent makes one Node, and the task runner one View for an attempt:
//
//	node, err := volumes.NewNode(dir, buckets)
//	err = node.Clean() // after a crash
//	features, lacks := node.Probe()
//
//	view, err := node.Mount(ctx, volumes.Request{Volumes: spec.GetVolumes(), Note: log})
//	defer view.Close()          // once the task's processes and containers have ended
//	err = view.Do(cmd.Start)    // the script sees the mounts
//	folders := view.Folders()   // for containers
//
// With no volumes or files, a View costs nothing and needs no privilege.
package volumes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/agent/sandbox"
	"github.com/candor-batch/candor/internal/agent/servermount"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// Node holds the buckets, disks and folder from which one node makes volumes.
type Node struct {
	// Disks maps a deviceName to where a VM has mounted that disk. Any other deviceName gets a scratch folder.
	Disks map[string]string

	dir     string
	buckets *Buckets
	gcsfuse servermount.Prober
}

// NewNode returns a Node that serves some buckets.
//
// dir will hold scratch folders and network mounts. Call Clean before removing it or any
// parent of it, or the removal would reach into mounted storage.
func NewNode(dir string, buckets *Buckets) (*Node, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the folder for volumes: %w", err)
	}
	return &Node{dir: dir, buckets: buckets}, nil
}

// Probe says which kinds of volume the node can mount, and why not the others.
// A node that maps any part of a bucket has that bucket's feature.
func (n *Node) Probe() (features []model.Feature, lacks map[model.Feature]string) {
	lacks = map[model.Feature]string{}
	offer := func(feature model.Feature, err error) {
		if err != nil {
			lacks[feature] = err.Error()
		} else if !slices.Contains(features, feature) {
			features = append(features, feature)
		}
	}
	cannotMount := ProbeMounts()
	needs := func(program, advice string) error {
		if cannotMount != nil {
			return cannotMount
		}
		if _, err := findProgram(program); err != nil {
			return fmt.Errorf("%s is not installed; %s", program, advice)
		}
		return nil
	}
	offer(model.FeatureMounts, cannotMount)
	offer(model.FeatureNFS, needs("mount.nfs", "it comes with nfs-common or nfs-utils"))
	offer(model.FeatureGCSFuse, needs("gcsfuse", "install it, or map buckets to folders with --bucket NAME=DIR"))
	offer(model.FeatureServerMounts, cmp.Or(cannotMount, n.probeServerMounts()))
	if n.buckets.storageDir != "" {
		offer(model.FeatureStorageDir, cannotMount)
	}
	for key := range n.buckets.folders {
		bucket, _, _ := strings.Cut(key, "/")
		offer(model.BucketFeature(bucket), cannotMount)
	}
	slices.Sort(features)
	return features, lacks
}

func (n *Node) probeServerMounts() error {
	program, err := findProgram("gcsfuse")
	if err != nil {
		return errors.New("gcsfuse is not installed")
	}
	return n.gcsfuse.Probe(program)
}

// ProbeMounts says why this process cannot give a task a View of its own, or returns nil.
func ProbeMounts() error {
	t, err := sandbox.NewThread()
	if err == nil {
		t.Stop()
	}
	return err
}

// findProgram looks for a program on PATH, and then in sbin, which a service's PATH may lack.
func findProgram(name string) (path string, err error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		path, err = exec.LookPath(candidate)
		if err == nil {
			break
		}
	}
	return path, err
}

// Request is the volumes of one attempt.
type Request struct {
	Volumes []*batchpb.Volume
	// Files maps a path to the content that scripts see there instead of the node's own,
	// read-only. If the node lacks such a file, its folder is shadowed.
	Files map[string]string
	// Sandbox, if set, is what scripts see around the volumes, in place of the node's files.
	// It must outlive the View.
	Sandbox *sandbox.Sandbox
	// UID and GID own the folders that are made in a bucket for the task.
	UID, GID int
	// AllowedBuckets is the allow.buckets of the task's project, and "*" for an admin's task.
	// It says where a link in a remotePath may lead.
	AllowedBuckets []string
	// ServerBuckets is nil if the server serves none.
	ServerBuckets *ServerBuckets
	// Note, if set, is called with lines for the task's log, which name options that had no effect.
	Note func(string)
}

// Mount prepares an attempt's volumes. Its error names the volume.
func (n *Node) Mount(ctx context.Context, request Request) (_ *View, err error) {
	v := &View{node: n, files: request.Files, sandbox: request.Sandbox, note: request.Note}
	if len(request.Volumes)+len(request.Files) == 0 {
		return v, nil
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, v.Close())
		}
	}()
	v.dir, err = n.attemptDir()
	if err != nil {
		return nil, fmt.Errorf("make a folder for volumes: %w", err)
	}
	sources := &sources{Request: request, view: v, buckets: n.buckets, mounted: n.Disks, dir: v.dir, disks: map[string]string{}}
	for _, volume := range mountopts.Distinct(request.Volumes) {
		folder, err := sources.prepare(ctx, volume)
		isTaken := slices.ContainsFunc(v.folders, func(f Folder) bool { return f.MountPath == folder.MountPath })
		if err == nil && isTaken {
			err = errors.New("another volume has the same mountPath")
		}
		if err != nil {
			return nil, fmt.Errorf("mount the volume at %s: %w", volume.GetMountPath(), err)
		}
		v.folders = append(v.folders, folder)
	}
	slices.SortFunc(v.folders, func(a, b Folder) int { return strings.Compare(a.MountPath, b.MountPath) }) // parents first
	if err := v.enter(); err != nil {
		return nil, err
	}
	return v, nil
}

// attemptDir makes a folder for one attempt. Its name consists of digits only, which Clean relies on.
func (n *Node) attemptDir() (string, error) {
	if err := os.MkdirAll(n.dir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(n.dir, "")
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// Clean unmounts and removes whatever attempts have left behind. Call it only while none runs.
func (n *Node) Clean() error {
	entries, err := os.ReadDir(n.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// The folder may be an operator's disk with other files on it, so only attemptDir's folders are removed.
		if strings.Trim(entry.Name(), "0123456789") == "" {
			err = errors.Join(err, remove.TreeAndMounts(filepath.Join(n.dir, entry.Name())))
		}
	}
	if err != nil {
		return fmt.Errorf("clean up volumes: %w", err)
	}
	return nil
}
