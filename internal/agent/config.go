package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/agent/pod"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// PIDFile is the file in the data folder that holds the agent's process id. Run
// keeps it locked with flock for as long as it lives.
const PIDFile = "agent.pid"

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
	MemoryMiB int64   // 0 offers all that the machine has
	Labels    map[string]string
	Buckets   map[string]string // maps a bucket's name to the folder that stands for it
	Disks     map[string]string // maps a volume's deviceName to where that disk is mounted

	DeviceProbe         string
	DeviceProbeInterval time.Duration
	FaultCodesFile      string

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

// serverForTasks returns the address at which tasks reach the server. A local node
// uses a Unix socket itself, so it reads the URL from the server's data folder.
func (c Config) serverForTasks() string {
	socket, isLocal := strings.CutPrefix(c.Server, "unix:")
	if !isLocal {
		return c.Server
	}
	url, _ := datadir.Dir(filepath.Dir(socket)).Read(datadir.URL) // The file is missing until the server is ready.
	return url
}
