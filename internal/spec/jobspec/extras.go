package jobspec

import (
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// Extras are the parts of a job that batchpb.Job has no field for. They are
// stored as JSON beside it.
type Extras struct {
	Candor       *Options     `json:"candor,omitempty"`
	Dependencies []Dependency `json:"dependencies,omitempty"`
}

// IsZero reports whether there is nothing to store.
func (e Extras) IsZero() bool { return e.Candor == nil && len(e.Dependencies) == 0 }

// WarnSignal is a model.WarnSignal as a job file has it.
type WarnSignal struct {
	Signal model.Signal       `json:"signal"`
	Before *model.Duration    `json:"before,omitempty"` // nil for the default, which 0 must not be taken for
	Target model.SignalTarget `json:"target,omitempty"`
}

// Options is the job's `candor` object.
type Options struct {
	Queue           string            `json:"queue,omitempty"`
	MinAvailable    int64             `json:"minAvailable,omitempty"`
	Devices         map[string]int64  `json:"devices,omitempty"` // per task
	GPUs            string            `json:"gpus,omitempty"`    // [TYPE:]N, which the server turns into Devices
	NodeSelector    map[string]string `json:"nodeSelector,omitempty"`
	ExcludeNodes    string            `json:"excludeNodes,omitempty"` // a host list, such as node[3-4]
	TopologyKey     string            `json:"topologyKey,omitempty"`
	Nodes           string            `json:"nodes,omitempty"`         // a host list of the only nodes that it may use
	RequiredNodes   string            `json:"requiredNodes,omitempty"` // a host list of nodes that each gang includes
	Constraint      string            `json:"constraint,omitempty"`
	Exclusive       bool              `json:"exclusive,omitempty"`
	GangSize        int64             `json:"gangSize,omitempty"`
	OtherQueues     []string          `json:"otherQueues,omitempty"`
	Nice            int64             `json:"nice,omitempty"`
	After           []After           `json:"after,omitempty"`
	AfterAny        bool              `json:"afterAny,omitempty"`
	Deadline        time.Time         `json:"deadline,omitzero"`
	ClientTimeout   model.Duration    `json:"clientTimeout,omitzero"`
	WarnSignal      *WarnSignal       `json:"warnSignal,omitempty"`
	BeginTime       time.Time         `json:"beginTime,omitzero"`
	Hold            bool              `json:"hold,omitempty"`
	GracePeriod     *model.Duration   `json:"gracePeriod,omitempty"` // nil for the default, since 0 is valid
	Profile         string            `json:"profile,omitempty"`
	ProfileInterval model.Duration    `json:"profileInterval,omitzero"`
	Workdir         string            `json:"workdir,omitempty"` // the gs:// URL of an archive
	Outputs         []string          `json:"outputs,omitempty"` // patterns within the working folder
	Slurm           *slurmspec.Script `json:"slurm,omitempty"`
}

// After is a job to wait for, however long it takes.
type After struct {
	Job           string         `json:"job,omitempty"`
	State         Ending         `json:"state,omitempty"`
	Delay         model.Duration `json:"delay,omitzero"`
	Task          *int64         `json:"task,omitempty"` // nil for the whole job
	EachTask      bool           `json:"eachTask,omitempty"`
	CancelIfNever bool           `json:"cancelIfNever,omitempty"`
}

// Dependency is Google's way to wait for other jobs, by their ids or names.
type Dependency struct {
	Items map[string]Ending `json:"items,omitempty"`
}

// Ending is the way in which another job must end.
type Ending string

// The endings.
const (
	Succeeded Ending = "SUCCEEDED"
	Failed    Ending = "FAILED"
	Finished  Ending = "FINISHED" // either of those two
	Started   Ending = "STARTED"  // for candor.after only
)
