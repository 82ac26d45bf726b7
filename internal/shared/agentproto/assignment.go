package agentproto

import (
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Assignment is all that an agent needs to run one attempt. An agent ignores
// one that it already holds.
type Assignment struct {
	Attempt   model.AttemptID `json:"attempt"`
	Retry     int             `json:"retry"` // BATCH_TASK_RETRY_ATTEMPT
	JobID     string          `json:"jobId"`
	JobUID    string          `json:"jobUid"`
	TaskCount int             `json:"taskCount"`

	// Spec is a batchpb.TaskSpec in protobuf's binary form, with defaults.
	Spec []byte `json:"spec"`
	// Defaults says which of its amounts the user has not written.
	Defaults model.Defaults `json:"defaults,omitzero"`
	// Environment is this task's entry of taskEnvironments, a batchpb.Environment.
	Environment []byte `json:"environment,omitempty"`
	// Secrets has the values of the secrets that the task names, by the name as
	// written. One that is absent does not exist, which fails the launch.
	Secrets map[string][]byte `json:"secrets,omitempty"`

	// Images are those that the job has settled on so far.
	Images model.Images `json:"images,omitempty"`
	// MachineAccount says that the node's service account is the job's own, as it is on a VM of a
	// pool. An own node may have one too, but that is its operator's.
	MachineAccount bool `json:"machineAccount,omitempty"`

	Devices      []Device `json:"devices,omitempty"`
	RunAsNonRoot bool     `json:"runAsNonRoot,omitempty"`
	LogsPath     string   `json:"logsPath,omitempty"` // set for the PATH destination
	MaxLogBytes  int64    `json:"maxLogBytes"`

	// GracePeriod is the time from SIGTERM to SIGKILL. Without it the node goes by why it stops the task.
	GracePeriod *model.Duration `json:"gracePeriod,omitempty"`
	// WarnSignal goes only to a node that has model.FeatureSignals.
	WarnSignal *model.WarnSignal `json:"warnSignal,omitempty"`

	// Profile is "all", "task", "none", or "" for a coarse series.
	Profile         string         `json:"profile,omitempty"`
	ProfileInterval model.Duration `json:"profileInterval,omitzero"`

	// Launch, API and StepSeed go only to a node that has model.FeatureLaunch.
	Launch model.Launch `json:"launch,omitzero"`
	// API is set for a job that has a token.
	API *APIAccess `json:"api,omitempty"`
	// StepSeed comes with Launch.Steps. It makes the key by which a step's client and the
	// job's nodes know each other.
	StepSeed []byte `json:"stepSeed,omitempty"`

	// Storage is absent only from a server of an earlier release, which serves no buckets.
	Storage *StorageAccess `json:"storage,omitempty"`

	// Workdir and Outputs go only to a node that has model.FeatureTaskFiles. Workdir is the
	// gs:// URL of an archive, and Outputs are patterns within the working folder.
	Workdir string   `json:"workdir,omitempty"`
	Outputs []string `json:"outputs,omitempty"`

	// Confinement is set on a shared node for a non-admin's job, and for any job of a person's own Unix user.
	Confinement *Confinement `json:"confinement,omitempty"`

	// Slots is set for a prefetched attempt. That starts once fewer attempts than this run on the
	// node, of its own job and of SlotJobs together. Or else it ends as StopUnused after PrefetchTimeout.
	Slots int `json:"lanes,omitempty"` // Agents of protocol 1 know it by this name.
	// SlotJobs goes only to a node that has model.FeatureSharedSlots.
	SlotJobs []int64 `json:"slotJobs,omitempty"`

	// Pausable is always set. An agent that has yet to be upgraded pauses only such
	// attempts when its lease is over.
	Pausable bool `json:"pausable,omitempty"`

	NodeIndex int `json:"nodeIndex"`
	NodeCount int `json:"nodeCount"`
	// Hosts are the job's nodes by index, for requireHostsFile, permissiveSsh and steps across
	// nodes. Any other task is told of the first only.
	Hosts     []Host `json:"hosts,omitempty"`
	HostsFile bool   `json:"hostsFile,omitempty"`
	// SSHSeed is set for permissiveSsh: the Ed25519 seed of the job's key, which
	// is the same on all of its nodes.
	SSHSeed []byte `json:"sshSeed,omitempty"`
}

// Size is roughly how many bytes the assignment takes in a frame.
func (a *Assignment) Size() int {
	size := 512 + len(a.Spec) + len(a.Environment) + 128*len(a.Hosts) + 512*len(a.Images) + 16*len(a.SlotJobs)
	for _, value := range a.Secrets {
		size += len(value)
	}
	size += len(a.Workdir)
	for _, pattern := range a.Outputs {
		size += len(pattern)
	}
	for _, arg := range a.Launch.Args {
		size += len(arg)
	}
	for name, value := range a.Launch.Variables {
		size += len(name) + len(value)
	}
	for _, path := range []*model.Path{a.Launch.Dir, a.Launch.Input, a.Launch.Output, a.Launch.Errors} {
		if path != nil {
			size += len(path.Name)
		}
	}
	if a.API != nil {
		size += 1024 + len(a.API.Authority)
	}
	if a.Storage != nil {
		size += 256 + 64*len(a.Storage.Buckets)
	}
	return size
}

// SlotsTaken counts the running attempts that a prefetched one waits for, given how many each job has.
func (a *Assignment) SlotsTaken(running map[int64]int) int {
	taken := running[a.Attempt.Job]
	for _, job := range a.SlotJobs {
		taken += running[job]
	}
	return taken
}

// PrefetchTimeout is how long after it arrives a prefetched attempt may start.
const PrefetchTimeout = 250 * time.Millisecond

// Device is a device that one attempt has to itself.
type Device struct {
	ID       string `json:"id"`
	Resource string `json:"resource"`
}

// Host is one of a job's nodes.
type Host struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	SSHPort int    `json:"sshPort,omitempty"` // where the job's sshd listens there
}

// Confinement is the rules of a task's project.
type Confinement struct {
	Project    string   `json:"project"`
	User       string   `json:"user"` // a name, or UID[:GID]
	Buckets    []string `json:"buckets,omitempty"`
	HostPaths  []string `json:"hostPaths,omitempty"`
	Privileged bool     `json:"privileged,omitempty"`
	// ContainerRoot lets containers run as their image's user.
	ContainerRoot bool `json:"containerRoot,omitempty"`
	// UnixUser names a person's own account, and goes only to a node that has reported it. User is
	// then empty, so a root agent that does not know this field would fail the task.
	UnixUser string `json:"unixUser,omitempty"`
}

// APIAccess lets a task's scripts call the server.
type APIAccess struct {
	URL string `json:"url"`
	// Authority is the certificates to trust for the server, in PEM.
	Authority []byte `json:"authority,omitempty"`
	// Token acts as the job's owner until the attempt ends.
	Token string `json:"token"`
	// Project and Location are the job's, and the defaults of the commands that it runs.
	Project  string `json:"project"`
	Location string `json:"location"`
}

// StorageAccess lets a task use the server's buckets.
type StorageAccess struct {
	// Token reaches the project's buckets until the attempt ends.
	Token   string `json:"token"`
	Project string `json:"project"`
	// Buckets are the names that mean the server's buckets, and not Google's: those that it maps to
	// folders, and the projects' own that this job may use.
	Buckets []string `json:"buckets"`
}
