package agentapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/store"
)

// spec is a job as its assignments need it. It is shared, and never changed.
type spec struct {
	job   *jobspec.Job
	group *batchpb.TaskGroup
	task  []byte // the encoded TaskSpec

	project string
	slurm   *slurmJob // nil unless it came from sbatch
	uid     int       // of the project, if the job is confined to it
}

func (a *API) spec(ctx context.Context, number int64) (*spec, error) {
	if s, cached := a.specs.Get(number); cached {
		return s, nil
	}
	// A large job starts on all its nodes at once.
	s, err, _ := a.reading.Do(strconv.FormatInt(number, 10), func() (any, error) {
		stored, err := a.Store.JobByNumber(context.WithoutCancel(ctx), number, store.WithSpec)
		if err != nil {
			return nil, err
		}
		job, err := jobspec.Stored(stored.Spec, stored.Extras)
		if err != nil {
			return nil, err
		}
		s := &spec{job: job, group: job.Batch.GetTaskGroups()[0], project: stored.Name.Project}
		s.slurm = a.slurmJob(stored, job)
		if stored.Demand.Confined && stored.Demand.Pool == "" {
			if s.uid, err = a.Store.ProjectUID(context.WithoutCancel(ctx), s.project); err != nil {
				return nil, err
			}
		}
		if s.task, err = proto.Marshal(s.group.GetTaskSpec()); err == nil {
			a.specs.Add(number, s)
		}
		return s, err
	})
	if err != nil {
		return nil, err
	}
	return s.(*spec), nil
}

// complete adds to an assignment what comes from the job's spec.
func (a *API) complete(ctx context.Context, to *agentproto.Assignment, timeLimit time.Duration) error {
	s, err := a.spec(ctx, to.Attempt.Job)
	if err != nil {
		return err
	}
	to.Spec, to.MaxLogBytes = s.task, a.MaxLogBytes
	if timeLimit > 0 && s.group.GetTaskSpec().GetMaxRunDuration().AsDuration() == 0 {
		// Protobuf merges a message with whatever follows it.
		ofQueue := &batchpb.TaskSpec{MaxRunDuration: durationpb.New(timeLimit)}
		if to.Spec, err = (proto.MarshalOptions{}).MarshalAppend(slices.Clip(s.task), ofQueue); err != nil {
			return err
		}
	}
	if own := s.group.GetTaskEnvironments(); len(own) > 0 {
		if to.Environment, err = proto.Marshal(own[to.Attempt.Task]); err != nil {
			return err
		}
	}
	if logs := s.job.Batch.GetLogsPolicy(); logs.GetDestination() == batchpb.LogsPolicy_PATH {
		to.LogsPath = logs.GetLogsPath()
	}
	if s.uid != 0 {
		rules := a.Engine.Config().Project(s.project)
		to.Confinement = &agentproto.Confinement{
			Project: s.project, User: cmp.Or(rules.TaskUser, strconv.Itoa(s.uid)), HostPaths: rules.Allow.HostPaths, Privileged: rules.Allow.Privileged,
		}
	}
	to.Profile, to.ProfileInterval = s.job.Profile()
	if s.slurm != nil {
		to.Slurm = a.slurmTask(s.slurm, to)
	}
	to.RunAsNonRoot, to.HostsFile = s.group.GetRunAsNonRoot(), s.group.GetRequireHostsFile()
	switch {
	case s.group.GetPermissiveSsh():
		to.SSHSeed, to.Hosts = a.Key.For("ssh "+to.JobUID), withSSHPorts(to.Attempt.Job, to.Hosts)
	case !to.HostsFile && (s.slurm == nil || s.slurm.Array != ""):
		to.Hosts = to.Hosts[:1] // the main node
	}
	return a.addSecrets(ctx, to, s.job.Secrets(to.Attempt.Task))
}

// withSSHPorts gives jobs, and the nodes of a job that share a machine, different
// ports below Linux's ephemeral range.
func withSSHPorts(job int64, hosts []agentproto.Host) []agentproto.Host {
	const first, count, perJob = 20000, 12000, 16
	hosts = slices.Clone(hosts)
	for i := range hosts {
		hosts[i].SSHPort = first + int((job*perJob+int64(i))%count)
	}
	return hosts
}

func (a *API) addSecrets(ctx context.Context, to *agentproto.Assignment, names []string) error {
	for _, name := range names {
		value, found, err := a.Vault.Open(ctx, name)
		switch {
		case errors.Is(err, model.FailedPrecondition): // the task fails for want of it
			a.Logger.Error("a secret cannot be opened", "error", err)
		case err != nil:
			return err
		case found && to.Secrets == nil:
			to.Secrets = map[string][]byte{name: value}
		case found:
			to.Secrets[name] = value
		}
	}
	return nil
}

// sizeOf is roughly the bytes of an assignment.
func sizeOf(a *agentproto.Assignment) int {
	size := 512 + len(a.Spec) + len(a.Environment) + 128*len(a.Hosts) + 512*len(a.Images)
	if a.Slurm != nil {
		size += 2048 + len(a.Slurm.Authority) + len(a.Slurm.Array) + 2*len(a.Slurm.Command)
	}
	for _, value := range a.Secrets {
		size += len(value)
	}
	return size
}
