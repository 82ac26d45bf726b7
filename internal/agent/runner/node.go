package runner

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/candor-batch/candor/internal/agent/container"
	"github.com/candor-batch/candor/internal/agent/jobssh"
	"github.com/candor-batch/candor/internal/agent/lease"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/sampler"
	"github.com/candor-batch/candor/internal/agent/storageproxy"
	"github.com/candor-batch/candor/internal/model"
)

// Config is how one supervisor runs tasks. A node has one supervisor, and for a while after an
// upgrade or a change of settings two or more. Only the newest takes new tasks.
type Config struct {
	Name string // the node's
	// NodeID differs between the nodes on a machine, and is the same for all of a node's supervisors.
	NodeID ID
	// ID differs between all supervisors on a machine. One that replaces a dead one has its ID,
	// and so finds what that has left.
	ID ID

	DataDir string // the node's
	// WorkDir and VolumesDir are this supervisor's own. Each may be on a disk that the operator has mounted there.
	WorkDir, VolumesDir string
	PullsFile           string

	TaskUser       string
	EnforceMemory  bool
	MemoryMiB      int64 // what the node offers
	Buckets, Disks map[string]string
	StorageDir     string   // holds the projects' own buckets; "" if the node does not have that folder
	Pod            *pod.Pod // nil outside Kubernetes

	Upstream  storageproxy.Upstream
	ServerURL func() string // as tasks can reach it; "" if that is not known
	Devices   func() []model.DeviceReport
	// Launched is called with nil for each launch that worked, and with the error of each that
	// failed through a fault of the node.
	Launched func(error)
	// Lease is the clock of all attempts. It stands still while they are paused.
	Lease  *lease.Lease
	Logger *slog.Logger
}

// ID labels the processes, containers, cgroups and files of a node or a supervisor.
type ID [8]byte

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Number is the start of the ID, for the marks of processes.
func (id ID) Number() uint32 { return binary.BigEndian.Uint32(id[:]) }

// Node is what all attempts of a supervisor share.
type Node struct {
	Config
	Sampler *sampler.Sampler
	Users   Users
	SSH     jobssh.Node
	Pulls   *container.PullRecord
	nodeLimits
	nodeFolders
	nodeStorage

	toldOfLeftFiles recentJobs

	engine   engineLink
	sshErr   error    // why the node cannot offer SSH; probed only once, because that starts a process
	warnings []string // what this machine does not let the node enforce
	closers  []func()
	launches chan struct{} // has an element for each script that is being started
}

// Open ends and removes whatever a dead supervisor with this ID has left, and prepares to run tasks.
func Open(ctx context.Context, config Config) (_ *Node, err error) {
	n := &Node{Config: config, Sampler: sampler.New("/"), launches: make(chan struct{}, maxLaunches)}
	defer func() {
		if err != nil {
			n.Close()
		}
	}()
	n.Users, err = NewUsers(config.TaskUser)
	if err != nil {
		return nil, err
	}
	n.Pulls, err = container.OpenPullRecord(config.PullsFile)
	if err != nil {
		return nil, err
	}
	// Processes and containers that were left must be gone before their folders are removed.
	if err := n.openLimits(); err != nil {
		return nil, err
	}
	n.reachEngine(ctx)
	n.onClose(n.closeEngine)
	if err := n.openFolders(); err != nil {
		return nil, err
	}
	if err := n.openStorage(); err != nil {
		return nil, err
	}
	n.sshErr = n.SSH.Probe()
	n.keepRunning(n.Sampler.Run)
	return n, nil
}

// warn notes something that the node cannot enforce, for `candor node describe`. Only Open's steps may call it.
func (n *Node) warn(format string, args ...any) {
	n.warnings = append(n.warnings, fmt.Sprintf(format, args...))
}

// Warnings say what this machine does not let the node enforce.
func (n *Node) Warnings() []string { return slices.Concat(n.warnings, n.LimitWarnings()) }

// onClose adds a function for Close, which calls them from last to first.
func (n *Node) onClose(undo func()) { n.closers = append(n.closers, undo) }

// keepRunning runs a loop in the background until Close.
func (n *Node) keepRunning(loop func(context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { loop(ctx) })
	n.onClose(func() {
		stop()
		running.Wait()
	})
}

// Close releases all that Open has made. No attempt may be running.
func (n *Node) Close() {
	for _, undo := range slices.Backward(n.closers) {
		undo()
	}
}

// Probe says which features the node has now, and why it lacks the others. Calls must not overlap.
func (n *Node) Probe(ctx context.Context) (features []model.Feature, lacks map[model.Feature]string) {
	features, lacks = n.Volumes.Probe()
	offer := func(feature model.Feature, err error) {
		if err != nil {
			lacks[feature] = err.Error()
		} else {
			features = append(features, feature)
		}
	}
	offer(model.FeatureContainers, n.checkEngine(ctx))
	offer(model.FeatureContainerRoot, nil)
	offer(model.FeatureGracePeriod, nil)
	offer(model.FeatureLaunch, nil)
	offer(model.FeatureSharedSlots, nil)
	offer(model.FeatureSignals, nil)
	offer(model.FeatureTaskFiles, nil)
	offer(model.FeatureStreams, nil)
	offer(model.FeatureSteps, nil)
	offer(model.FeatureSSH, n.sshErr)
	offer(model.FeatureUsers, n.Users.Isolation())
	return features, lacks
}
