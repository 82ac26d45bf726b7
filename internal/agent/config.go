package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"time"

	"github.com/candor-batch/candor/internal/agent/devices"
	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/agent/supervisor"
)

// Config is how one agent is set up.
type Config struct {
	// Server is an http:// or https:// URL, several with commas between them that
	// are tried in turn, or "unix:PATH".
	Server string
	// Token is the join token. It may be empty once the node has joined.
	Token string
	// CAFile holds the certificates to trust for an https:// server, in PEM.
	CAFile string

	Name    string
	DataDir string
	// Address is where other nodes reach this one. By default it is the local
	// address of the connection to the server.
	Address string

	CPUs      float64 // 0 offers all that the machine has
	MemoryMiB int64   // 0 offers what the machine has to spare
	Labels    map[string]string
	Buckets   map[string]string // maps a bucket's name to the folder that stands for it
	Disks     map[string]string // maps a volume's deviceName to where that disk is mounted
	// StorageDir is where the node has the server's folder of the projects' own buckets, or "".
	StorageDir string
	// ResetScript blanks the disks of a VM that may serve several jobs. Without it, the node cannot be reset.
	ResetScript string

	DeviceProbe         string
	DeviceProbeInterval time.Duration
	FaultCodesFile      string
	// GPUs are those that a VM was ordered with.
	GPUs devices.OrderedGPUs

	// TaskUser runs every script as this user: a name, or UID[:GID].
	TaskUser string
	// EnforceMemory kills a task that uses more memory than it asked for.
	EnforceMemory bool
	// Pod is set if the node is a pod of a Kubernetes pool.
	Pod *pod.Pod

	Logger *slog.Logger // nil means slog.Default()
}

const maxCPUs = 1_000_000

func (c Config) check() error {
	cpusInRange := c.CPUs >= 0.001 && c.CPUs <= maxCPUs
	switch {
	case c.Name == "":
		return errors.New("the node needs a name: give --name")
	case c.DataDir == "":
		return errors.New("the node needs a data folder: give --data-dir")
	case c.CPUs != 0 && !cpusInRange:
		return fmt.Errorf("--cpus must be from 0.001 to %d, not %v", maxCPUs, c.CPUs)
	case c.MemoryMiB < 0:
		return fmt.Errorf("--memory-mib must be positive, not %d", c.MemoryMiB)
	}
	return nil
}

// forSupervisors returns the settings that concern tasks. A supervisor does not start in the agent's working folder.
func (c Config) forSupervisors(agentID string, memoryMiB int64) (supervisor.Settings, error) {
	buckets, bucketsErr := absolute(c.Buckets)
	disks, disksErr := absolute(c.Disks)
	storageDir, storageErr := absoluteIfGiven(c.StorageDir)
	resetScript, scriptErr := absoluteIfGiven(c.ResetScript)
	return supervisor.Settings{
		Name: c.Name, AgentID: agentID, Server: c.Server, TaskUser: c.TaskUser,
		EnforceMemory: c.EnforceMemory, MemoryMiB: memoryMiB, Buckets: buckets, Disks: disks, StorageDir: storageDir,
		ResetScript: resetScript,
	}, errors.Join(bucketsErr, disksErr, storageErr, scriptErr)
}

func absolute(folders map[string]string) (_ map[string]string, err error) {
	result := maps.Clone(folders)
	for name, folder := range folders {
		result[name], err = absoluteIfGiven(folder) // The supervisor says what is wrong with an empty one.
		if err != nil {
			return nil, err
		}
	}
	return result, nil
}

func absoluteIfGiven(folder string) (string, error) {
	if folder == "" {
		return "", nil
	}
	path, err := filepath.Abs(folder)
	if err != nil {
		return "", fmt.Errorf("find the folder %s: %w", folder, err)
	}
	return path, nil
}
