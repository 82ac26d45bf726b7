package jobspec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"

	"github.com/candor-batch/candor/internal/model"
)

// Demand is what the engine needs to know of the job.
func (j *Job) Demand() model.Demand {
	g := j.group()
	o := j.options()
	spec := g.GetTaskSpec()
	d := model.Demand{
		PerTask: model.Resources{
			CPUMilli:  spec.GetComputeResource().GetCpuMilli(),
			MemoryMiB: spec.GetComputeResource().GetMemoryMib(),
			Devices:   j.devices(),
		},
		Defaults:       j.Defaults,
		Features:       j.features(),
		TaskCount:      int(g.GetTaskCount()),
		Parallelism:    int(atOnce(g)),
		TasksPerNode:   int(g.GetTaskCountPerNode()),
		Priority:       int(j.Batch.GetPriority()),
		Gang:           j.gang(&o),
		GangSize:       int(o.GangSize),
		Barriers:       hasBarrier(g),
		NodeSelector:   maps.Clone(o.NodeSelector),
		ExcludeNodes:   expand(o.ExcludeNodes),
		Nodes:          expand(o.Nodes),
		RequiredNodes:  expand(o.RequiredNodes),
		Constraint:     o.Constraint,
		Exclusive:      o.Exclusive,
		OtherQueues:    slices.Clone(o.OtherQueues),
		Nice:           int(o.Nice),
		AfterAny:       o.AfterAny,
		Deadline:       o.Deadline,
		ClientTimeout:  o.ClientTimeout,
		WarnSignal:     o.WarnSignal.demand(),
		Hold:           o.Hold,
		BeginTime:      o.BeginTime,
		After:          j.after(),
		Queue:          o.Queue,
		Reservation:    j.instance().GetPolicy().GetReservation(),
		SkipQuota:      j.Batch.GetLabels()[model.SkipQuotaLabel] == "true",
		TopologyKey:    o.TopologyKey,
		MaxRunDuration: model.Duration(spec.GetMaxRunDuration().AsDuration()),
		GracePeriod:    o.GracePeriod,
		Retry:          retryPolicy(spec),
		Notify:         j.subscriptions(),
	}
	d.Profile, _ = j.Profile()
	j.amendDemand(&d)
	return d
}

// gang is how many tasks start together.
func (j *Job) gang(o *Options) int {
	g := j.group()
	switch {
	case o.GangSize > 0:
		return int(o.GangSize)
	case hasBarrier(g) || g.GetRequireHostsFile() || g.GetPermissiveSsh():
		return int(atOnce(g)) // With a barrier, that is every task.
	}
	return int(o.MinAvailable)
}

// Profile is which series are kept, and how often they are sampled if that is not the default.
func (j *Job) Profile() (string, model.Duration) {
	o := j.options()
	return strings.ToLower(o.Profile), o.ProfileInterval
}

func (j *Job) features() []model.Feature {
	var features []model.Feature
	g := j.group()
	if g.GetPermissiveSsh() {
		features = append(features, model.FeatureSSH)
	}
	if j.options().GracePeriod != nil {
		features = append(features, model.FeatureGracePeriod)
	}
	if j.options().WarnSignal != nil {
		features = append(features, model.FeatureSignals)
	}
	if j.Workdir() != "" || len(j.Outputs()) > 0 {
		features = append(features, model.FeatureTaskFiles)
	}
	if slices.ContainsFunc(g.GetTaskSpec().GetRunnables(), func(r *batchpb.Runnable) bool { return r.GetContainer() != nil }) {
		features = append(features, model.FeatureContainers)
	}
	disks := j.disks()
	for _, v := range g.GetTaskSpec().GetVolumes() {
		features = append(features, model.FeatureMounts)
		disk := disks[v.GetDeviceName()]
		source := cmp.Or(disk.GetExistingDisk(), disk.GetNewDisk().GetSnapshot(), disk.GetNewDisk().GetImage())
		switch {
		case v.GetGcs() != nil:
			features = append(features, model.BucketFeature(model.BucketOf(v.GetGcs().GetRemotePath())))
		case v.GetNfs() != nil:
			features = append(features, model.FeatureNFS)
		case disk == nil: // an instance template's, which may hold data
			features = append(features, model.DiskFeature(v.GetDeviceName()))
		case source != "":
			features = append(features, model.DiskFeature(source))
		}
	}
	return sortedSet(features)
}

func (j *Job) after() []model.Dependency {
	var all []model.Dependency
	for _, a := range j.options().After {
		d := model.Dependency{Job: a.Job, State: string(a.State), Delay: a.Delay, EachTask: a.EachTask, CancelIfNever: a.CancelIfNever}
		if a.Task != nil {
			d.Part = &model.Part{Task: int(*a.Task)}
		}
		all = append(all, d)
	}
	for _, d := range j.Extras.Dependencies {
		for _, job := range sortedKeys(d.Items) {
			all = append(all, model.Dependency{Job: job, State: string(d.Items[job]), Fatal: true})
		}
	}
	return all
}

// subscriptions leaves out the notifications that would send nothing on Google either.
func (j *Job) subscriptions() (all []model.Subscription) {
	for _, n := range j.Batch.GetNotifications() {
		m := n.GetMessage()
		s := model.Subscription{Topic: n.GetPubsubTopic(), OfTasks: m.GetType() == batchpb.JobNotification_TASK_STATE_CHANGED}
		if s.OfTasks && m.GetNewTaskState() != 0 {
			s.State = m.GetNewTaskState().String()
		} else if !s.OfTasks && m.GetNewJobState() != 0 {
			s.State = m.GetNewJobState().String()
		}
		if s.Topic != "" && m.GetType() != batchpb.JobNotification_TYPE_UNSPECIFIED {
			all = append(all, s)
		}
	}
	return all
}

func retryPolicy(spec *batchpb.TaskSpec) model.RetryPolicy {
	p := model.RetryPolicy{MaxRetries: int(spec.GetMaxRetryCount())}
	lifecycle := first(spec.GetLifecyclePolicies())
	var codes []int
	for _, code := range lifecycle.GetActionCondition().GetExitCodes() {
		codes = append(codes, int(code))
	}
	switch {
	case lifecycle.GetAction() != batchpb.LifecyclePolicy_RETRY_TASK:
		p.Except = sortedSet(codes)
	case len(codes) == 0: // No failure can match.
		p.MaxRetries = 0
	default:
		p.Only = sortedSet(codes)
	}
	return p
}

// Secrets lists the Secret Manager names that a task uses, sorted.
func (j *Job) Secrets(task int) []string {
	var names []string
	add := func(e *batchpb.Environment) {
		for _, name := range e.GetSecretVariables() {
			names = append(names, name)
		}
	}
	g := j.group()
	add(g.GetTaskSpec().GetEnvironment())
	if own := g.GetTaskEnvironments(); task >= 0 && task < len(own) {
		add(own[task])
	}
	for _, r := range g.GetTaskSpec().GetRunnables() {
		add(r.GetEnvironment())
		for _, credential := range []string{r.GetContainer().GetUsername(), r.GetContainer().GetPassword()} {
			if IsSecretName(credential) {
				names = append(names, credential)
			}
		}
	}
	return sortedSet(names)
}

func sortedSet[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}

func (w *WarnSignal) demand() *model.WarnSignal {
	if w == nil {
		return nil
	}
	return &model.WarnSignal{Signal: w.Signal, Before: *w.Before, Target: w.Target} // The check has filled in the default.
}
