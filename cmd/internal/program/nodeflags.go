package program

import (
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/client/cli"
)

// NodeFlags are the flags that describe a node. `serve` takes them too, for its local node.
type NodeFlags struct {
	CPUs                float64
	MemoryMiB           int64
	Labels, Buckets     []string // for Pairs
	Address             string
	TaskUser            string
	EnforceMemory       bool
	DeviceProbe         string
	DeviceProbeInterval time.Duration
	FaultCodesFile      string
}

// FlagSet returns flags that fill in n.
func (n *NodeFlags) FlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("node", pflag.ContinueOnError)
	flags.Float64Var(&n.CPUs, "cpus", 0, "the CPUs that the node offers (default: all)")
	flags.Int64Var(&n.MemoryMiB, "memory-mib", 0, "the memory that the node offers (default: all but a reserve for the system)")
	flags.StringArrayVar(&n.Labels, "label", nil, "a label of the node, as `KEY=VALUE`; may be repeated")
	flags.StringVar(&n.Address, "address", "", "where other nodes reach the node (default: its address towards the server)")
	flags.StringArrayVar(&n.Buckets, "bucket", nil, "a folder that stands for a Cloud Storage bucket, as `NAME=DIR`; may be repeated")
	flags.StringVar(&n.TaskUser, "task-user", "", "run every script as this user: a name, or UID[:GID]")
	flags.BoolVar(&n.EnforceMemory, "enforce-memory", false, "kill a task that uses more memory than it asked for")
	flags.StringVar(&n.DeviceProbe, "device-probe", "", "a shell command that prints the node's devices as JSON")
	flags.DurationVar(&n.DeviceProbeInterval, "device-probe-interval", 10*time.Second, "how often devices are checked")
	flags.StringVar(&n.FaultCodesFile, "fault-codes", "", "a YAML file with the meanings of further fault codes")
	return flags
}

// Pairs parses the KEY=VALUE arguments of a repeated flag. Its errors show form as the expected shape.
func Pairs(flag, form string, given []string) (map[string]string, error) {
	found := map[string]string{}
	for _, pair := range given {
		key, value, isPair := strings.Cut(pair, "=")
		if !isPair || key == "" {
			return nil, cli.Usagef("--%s takes %s, not %q", flag, form, pair)
		}
		if earlier, repeated := found[key]; repeated && earlier != value {
			return nil, cli.Usagef("--%s gives %s twice: as %q and as %q", flag, key, earlier, value)
		}
		found[key] = value
	}
	return found, nil
}
