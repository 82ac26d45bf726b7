// Package assignment builds what an agent is told to run. It joins the engine's placement
// of an attempt to the job's stored spec, its project's rules, its secrets and its
// keys, none of which the engine holds. It is internal to Candor.
package assignment

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/store"
)

// Store is the part of *store.Store that a Builder reads.
type Store interface {
	Specs(ctx context.Context, numbers []int64) ([]store.Job, error)
	ProjectUID(ctx context.Context, project string) (int, error)
}

// Vault is the part of *vault.Vault that a Builder uses.
type Vault interface {
	Open(ctx context.Context, name string) (value []byte, found bool, err error)
}

// Options are what a Builder works with.
type Options struct {
	Store Store
	Vault Vault
	// Config returns the cluster file as it is now.
	Config func() *model.ClusterConfig
	// JobToken and StorageToken sign the tokens of one attempt.
	JobToken, StorageToken func(id model.AttemptID, jobUID string, assigned time.Time) string
	// Buckets names those that the server maps to folders.
	Buckets     []string
	Key         secretkey.Key
	MaxLogBytes int64 // of one attempt
	// URL is where jobs reach this server, and Authority the certificates that they trust for it.
	URL       string
	Authority []byte
	Logger    *slog.Logger
}

// Builder builds assignments. It is safe for concurrent use.
type Builder struct {
	options     Options
	jobs        *lru.Cache[int64, *job]
	projectUIDs *lru.Cache[string, int] // A project keeps its number for good.
	loading     singleflight.Group
}

const (
	// cachedJobs bounds the cache of specs, each of which may take a few MiB.
	cachedJobs     = 128
	cachedProjects = 1024
	// jobsPerRead bounds the specs that one node's connection holds beside the cache.
	jobsPerRead = 32
)

// NewBuilder returns a Builder.
func NewBuilder(options Options) *Builder {
	jobs, _ := lru.New[int64, *job](cachedJobs) // It fails only for a size below 1.
	projectUIDs, _ := lru.New[string, int](cachedProjects)
	return &Builder{options: options, jobs: jobs, projectUIDs: projectUIDs}
}

// Build yields the whole assignment of each attempt, and ends after an error. An assignment shares
// its parts with others, and must not be changed. The attempts of a job that has been deleted are left out.
func (b *Builder) Build(ctx context.Context, placements []state.Placement) iter.Seq2[agentproto.Assignment, error] {
	return func(yield func(agentproto.Assignment, error) bool) {
		for some := range slices.Chunk(placements, jobsPerRead) {
			jobs, err := b.jobsOf(ctx, some)
			if err != nil {
				yield(agentproto.Assignment{}, err)
				return
			}
			for _, placement := range some {
				j := jobs[placement.Attempt.Job]
				if j == nil {
					continue
				}
				a, err := b.build(ctx, j, placement)
				if !yield(a, err) || err != nil {
					return
				}
			}
		}
	}
}

func (b *Builder) build(ctx context.Context, j *job, placement state.Placement) (agentproto.Assignment, error) {
	a := agentproto.Assignment{
		Attempt:      placement.Attempt,
		Retry:        placement.Retry,
		JobID:        j.name.ID,
		JobUID:       j.uid,
		TaskCount:    int(j.group.GetTaskCount()),
		Defaults:     j.defaults,
		Images:       placement.Images,
		Devices:      placement.Devices,
		RunAsNonRoot: j.group.GetRunAsNonRoot(),
		MaxLogBytes:  b.options.MaxLogBytes,
		GracePeriod:  j.gracePeriod,
		WarnSignal:   j.warnSignal,
		Launch:       launch(j, placement),
		API:          b.apiAccess(j, placement),
		Storage:      b.storageAccess(j, placement),
		Workdir:      j.spec.Workdir(),
		Outputs:      j.spec.Outputs(),
		Confinement:  b.confinement(j),
		Slots:        placement.Slots,
		SlotJobs:     placement.SlotJobs,
		Pausable:     true,
		NodeIndex:    placement.NodeIndex,
		NodeCount:    len(placement.Hosts),
		HostsFile:    j.group.GetRequireHostsFile(),
	}
	if j.unixUser != "" && a.Launch.Umask == nil {
		a.Launch.Umask = new(loginUmask)
	}
	a.MachineAccount = placement.NodeKind == model.MachineVM
	a.Profile, a.ProfileInterval = j.spec.Profile()
	if logs := j.spec.Batch.GetLogsPolicy(); logs.GetDestination() == batchpb.LogsPolicy_PATH {
		a.LogsPath = logs.GetLogsPath()
	}
	b.addPeers(&a, j, placement.Hosts)

	taskSpec, passwords, err := b.taskSpecWithLogins(j)
	if err != nil {
		return agentproto.Assignment{}, err
	}
	a.Spec, err = j.asPlaced(taskSpec, placement)
	if err != nil {
		return agentproto.Assignment{}, err
	}
	if environments := j.group.GetTaskEnvironments(); len(environments) > 0 {
		a.Environment, err = proto.Marshal(environments[placement.Attempt.Task])
		if err != nil {
			return agentproto.Assignment{}, err
		}
	}
	a.Secrets, err = b.openSecrets(ctx, append(passwords, j.spec.Secrets(placement.Attempt.Task)...))
	if err != nil {
		return agentproto.Assignment{}, err
	}
	return a, nil
}

// loginUmask is what a person's shell usually has. The umask of a project's user would shut her groups out.
const loginUmask = 0o022

func launch(j *job, placement state.Placement) model.Launch {
	if j.launcher == nil {
		return model.Launch{}
	}
	attempt := slurmspec.Attempt{
		ID:           placement.Attempt,
		Unstarted:    placement.Unstarted,
		Project:      j.name.Project,
		Queue:        j.queue,
		Owner:        cmp.Or(j.unixUser, j.owner),
		TaskCount:    int(j.group.GetTaskCount()),
		CPUMilli:     max(j.cpuMilli(), placement.Holds.CPUMilli),
		Devices:      len(placement.Devices),
		Node:         placement.Hosts[placement.NodeIndex].Name,
		NodeCPUMilli: placement.HostCPUMilli,
		Start:        placement.AssignTime,
		TimeLimit:    placement.TimeLimit,
	}
	attempt.AsksForNoDevices = !j.hasDevices
	if j.launcher.SpansNodes(attempt.TaskCount) { // An array may have thousands of nodes, and its elements need only their own.
		for _, host := range placement.Hosts {
			attempt.Nodes = append(attempt.Nodes, host.Name)
		}
	}
	return j.launcher.Launch(attempt)
}
