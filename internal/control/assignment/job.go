package assignment

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/batch/apiv1/batchpb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/candor-batch/candor/internal/control/engine/state"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
	"github.com/candor-batch/candor/store"
)

// job is a stored job, decoded once for all of its assignments. It is never changed.
type job struct {
	name              model.JobName
	uid, owner, queue string
	gangSize          int
	hasToken          bool
	buckets           []string // the server's, that its volumes name
	defaults          model.Defaults
	gracePeriod       *model.Duration
	hasDevices        bool // in its request
	isConfined        bool
	unixUser          string // empty unless the job runs as a person's own user, which it does only on shared nodes
	projectUID        int    // 0 unless the job runs as its project's user
	warnSignal        *model.WarnSignal
	revision          int

	spec     *jobspec.Job
	group    *batchpb.TaskGroup
	taskSpec []byte              // the group's TaskSpec, encoded
	launcher *slurmspec.Launcher // nil if the job starts as on Google
}

// jobsOf finds the jobs of some placements, by number. Those of one task are read together, and do not
// push the arrays out of the cache.
func (b *Builder) jobsOf(ctx context.Context, placements []state.Placement) (map[int64]*job, error) {
	var singles []int64
	for _, p := range placements {
		if p.OnlyTask {
			singles = append(singles, p.Attempt.Job)
		}
	}
	jobs, err := b.load(ctx, singles)
	if err != nil {
		return nil, err
	}
	for _, p := range placements {
		if p.OnlyTask {
			continue
		}
		jobs[p.Attempt.Job], err = b.cachedJob(ctx, p.Attempt.Job, p.Revision)
		if err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// cachedJob reads each revision of a job only once, even when it starts on all of its nodes at the same moment.
// It returns nil for a job that has been deleted.
func (b *Builder) cachedJob(ctx context.Context, number int64, revision int) (*job, error) {
	if j, cached := b.jobs.Get(number); cached && j.revision >= revision {
		return j, nil
	}
	loaded, err, _ := b.loading.Do(fmt.Sprint(number, revision), func() (any, error) {
		// Other callers share the result, so this one must not cancel the reading.
		jobs, err := b.load(context.WithoutCancel(ctx), []int64{number})
		if jobs[number] != nil {
			b.jobs.Add(number, jobs[number])
		}
		return jobs[number], err
	})
	return loaded.(*job), err
}

func (b *Builder) load(ctx context.Context, numbers []int64) (map[int64]*job, error) {
	jobs := map[int64]*job{}
	if len(numbers) == 0 {
		return jobs, nil
	}
	stored, err := b.options.Store.Specs(ctx, numbers)
	if err != nil {
		return nil, err
	}
	for i := range stored {
		jobs[stored[i].Number], err = b.decode(ctx, &stored[i])
		if err != nil {
			return nil, fmt.Errorf("job %d: %w", stored[i].Number, err)
		}
	}
	return jobs, nil
}

func (b *Builder) decode(ctx context.Context, stored *store.Job) (*job, error) {
	spec, err := jobspec.Stored(stored.Spec, stored.Extras)
	if err != nil {
		return nil, err
	}
	spec.ShowSize(&stored.Demand)
	j := &job{
		name:        stored.Name,
		uid:         stored.UID,
		owner:       stored.Owner,
		queue:       stored.Queue,
		gangSize:    stored.Demand.GangSize,
		hasToken:    stored.Demand.JobToken,
		buckets:     model.ServedBucketsOf(stored.Demand.Features),
		defaults:    stored.Demand.Defaults,
		gracePeriod: stored.Demand.GracePeriod,
		warnSignal:  stored.Demand.WarnSignal,
		revision:    stored.Demand.Revision,
		spec:        spec,
		group:       spec.Batch.GetTaskGroups()[0],
		launcher:    spec.Launcher(),
	}
	j.taskSpec, err = proto.Marshal(j.group.GetTaskSpec())
	if err != nil {
		return nil, err
	}
	j.hasDevices = len(stored.Demand.PerTask.Devices) > 0
	j.isConfined = stored.Demand.Confined
	if stored.Demand.Pool == "" {
		j.unixUser = stored.Demand.UnixUser
	}
	if j.isConfined && stored.Demand.Pool == "" && j.unixUser == "" {
		j.projectUID, err = b.projectUID(ctx, j.name.Project)
		if err != nil {
			return nil, err
		}
	}
	return j, nil
}

func (b *Builder) projectUID(ctx context.Context, project string) (int, error) {
	if uid, cached := b.projectUIDs.Get(project); cached {
		return uid, nil
	}
	uid, err := b.options.Store.ProjectUID(ctx, project)
	if err == nil {
		b.projectUIDs.Add(project, uid)
	}
	return uid, err
}

func (j *job) cpuMilli() int64 { return j.group.GetTaskSpec().GetComputeResource().GetCpuMilli() }

// asPlaced adds to the job's encoded TaskSpec the queue's time limit, if it has none, and the CPUs of a whole node.
func (j *job) asPlaced(taskSpec []byte, placement state.Placement) ([]byte, error) {
	addition := &batchpb.TaskSpec{}
	hasOwnLimit := j.group.GetTaskSpec().GetMaxRunDuration().AsDuration() != 0
	if placement.TimeLimit > 0 && !hasOwnLimit {
		addition.MaxRunDuration = durationpb.New(placement.TimeLimit)
	}
	if held := placement.Holds.CPUMilli; held > j.cpuMilli() {
		addition.ComputeResource = &batchpb.ComputeResource{CpuMilli: held}
	}
	// Protobuf merges a message with whatever follows it, so the spec need not be encoded again.
	return proto.MarshalOptions{}.MarshalAppend(slices.Clip(taskSpec), addition)
}
