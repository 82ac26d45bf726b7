package explain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// mostSteps bounds the steps of a remedy. One more step sums up the rest.
const mostSteps = 10

func (s Subject) remedy(r sched.Remedy) model.Remedy {
	worded := model.Remedy{Starts: len(r.Remaining) == 0}
	resubmits := slices.ContainsFunc(r.Fixes, sched.Fix.Resubmits)
	for i, f := range r.Fixes {
		step := s.step(f)
		if f.Kind == sched.Release && resubmits {
			step = model.Step{By: model.ByOwner, Action: "submit it again without candor.hold"}
		}
		// The last command for a queue has all of its changes, so the earlier ones are left out.
		changesSameQueue := func(later sched.Fix) bool { return changesQueue(later) && later.Name == f.Name }
		superseded := changesQueue(f) && slices.ContainsFunc(r.Fixes[i+1:], changesSameQueue)
		if !superseded {
			worded.Steps = append(worded.Steps, step)
		}
		s.Config = changed(s.Config, s.Name, f)
	}
	if more := len(worded.Steps) - mostSteps; more > 1 {
		worded.Steps = append(worded.Steps[:mostSteps], model.Step{By: model.ByAdmin, Action: "take " + plural(more, "more step") + " like these"})
	}
	for _, b := range s.Blockers(r.Remaining) {
		worded.Remaining = append(worded.Remaining, b.Message)
	}
	return worded
}

func changesQueue(f sched.Fix) bool {
	return f.Kind == sched.OpenQueue || f.Kind == sched.RaiseQueueLimit || f.Kind == sched.DropQueueRule
}

func (s Subject) step(f sched.Fix) model.Step {
	byAdmin := func(action, command string) model.Step {
		return model.Step{By: model.ByAdmin, Action: action, Command: command}
	}
	switch f.Kind {
	case sched.Release:
		return model.Step{By: model.ByOwner, Command: "candor release " + Reference(s.Name)}
	case sched.OpenQueue, sched.RaiseQueueLimit, sched.DropQueueRule, sched.RaiseQuota, sched.ShareReservation:
		return byAdmin("", applyCommand(entryAfter(s.Config, s.Name, f)))
	case sched.RemoveReservation:
		return byAdmin("", "candor remove reservation "+shellescape.Quote(f.Name))
	case sched.ResumeNode:
		return byAdmin("", "candor node resume "+shellescape.Quote(f.Name))
	case sched.ReviveNode:
		return byAdmin("bring the agent of "+f.Name+" back", "")
	case sched.ClearDevice:
		step := byAdmin("reboot or repair "+f.Name, "candor device clear "+shellescape.Quote(f.Name)+" "+shellescape.Quote(f.Key))
		if f.Recovered {
			step.Action = ""
		}
		return step
	case sched.AddFeature:
		return byAdmin(addFeature(f.Name, model.Feature(f.Key)), "")
	case sched.RaiseMaxTasks:
		return byAdmin("raise the limit on open files of the agent of "+f.Name+" (LimitNOFILE in its unit, or ulimit -n), and restart it", "")
	case sched.JoinNodes:
		return byAdmin(s.joinNodes(f), "")
	}
	return model.Step{By: model.ByOwner, Action: "submit it again " + s.changeOfJob(f)}
}

// Reference is how a command names a job.
func Reference(name model.JobName) string {
	if name.Project == "default" && name.Location == "local" {
		return name.ID
	}
	return name.String()
}

func addFeature(node string, f model.Feature) string {
	if bucket, ok := f.Bucket(); ok {
		return fmt.Sprintf("start the agent of %s with --bucket %s=FOLDER, or install gcsfuse there", node, bucket)
	}
	if _, ok := f.Disk(); ok {
		return "serve the job's location from a Compute Engine pool"
	}
	switch {
	case f == model.FeatureUsers:
		return "run the agent of " + node + " as root, or with --task-user to have all projects share one user"
	case f.ComesWithRelease():
		return "upgrade the agent of " + node
	}
	return "give " + node + " " + feature(f)
}

func (s Subject) joinNodes(f sched.Fix) string {
	var sizes []string
	for resource, n := range s.Demand.PerTask.All() {
		sizes = append(sizes, amount(resource, n))
	}
	text := fmt.Sprintf("join nodes (candor agent) with room for %s of %s", plural(f.To, "task"), list(sizes, 0))
	if f.Key != "" {
		text += ", labelled " + s.Demand.TopologyKey + "=" + f.Key
	}
	return text
}

func (s Subject) changeOfJob(f sched.Fix) string {
	switch {
	case f.Kind == sched.LowerRequest && (f.Key == model.ResourceCPU || f.Key == model.ResourceMemory):
		return fmt.Sprintf("with computeResource.%s at most %d", f.Key, f.To)
	case f.Kind == sched.LowerRequest:
		return fmt.Sprintf("with at most %d %s a task", f.To, f.Key)
	case f.Kind == sched.ShortenRun:
		return "with a maxRunDuration of at most " + formatDuration(model.Duration(f.To))
	case f.Kind == sched.MoveToQueue:
		return "with candor.queue set to " + f.Name
	case f.Kind == sched.DropSelector && f.Key == "":
		return "without candor.excludeNodes"
	case f.Kind == sched.DropSelector:
		return "without " + f.Key + " in candor.nodeSelector"
	case f.Kind == sched.DropTopology:
		return "without candor.topologyKey"
	case f.Kind == sched.UseReservation && f.Name == "":
		return "without a reservation in its allocationPolicy"
	case f.Kind == sched.UseReservation:
		return "with allocationPolicy.instances[0].policy.reservation set to " + f.Name
	}
	return "without waiting for job " + f.Name
}

// applyCommand is the command that applies an entry of the cluster file. It has the whole
// entry, because applying one replaces it.
func applyCommand(entry model.ClusterConfig) string {
	file, _ := json.Marshal(entry) // Plain data cannot fail.
	return "printf %s " + shellescape.Quote(string(file)) + " | candor apply -f -"
}

// entryAfter is the one entry of the cluster file that a fix changes, if any.
func entryAfter(cfg *model.ClusterConfig, job model.JobName, f sched.Fix) (entry model.ClusterConfig) {
	switch f.Kind {
	case sched.OpenQueue, sched.RaiseQueueLimit, sched.DropQueueRule:
		entry.Queues = []model.Queue{queueAfter(cfg, f)}
	case sched.RaiseQuota:
		measure, _ := model.MeasureOf(f.Name)
		q := find(cfg.Quotas, func(q model.Quota) bool {
			return q.Project == job.Project && q.Location == job.Location && q.Metric == f.Name
		})
		q.Limit = measure.Amount(f.To)
		entry.Quotas = []model.Quota{q}
	case sched.ShareReservation:
		r := find(cfg.Reservations, func(r model.Reservation) bool { return r.Name == f.Name })
		r.SharedWith = append(slices.Clone(r.SharedWith), job.Project)
		entry.Reservations = []model.Reservation{r}
	}
	return entry
}

func queueAfter(cfg *model.ClusterConfig, f sched.Fix) model.Queue {
	q := find(cfg.Queues, func(q model.Queue) bool { return q.Name == f.Name })
	if q.Name == "" {
		q = model.Queue{Name: f.Name, Weight: 1}
	}
	q.Limits, q.NodeSelector = maps.Clone(q.Limits), maps.Clone(q.NodeSelector)
	switch {
	case f.Kind == sched.OpenQueue:
		q.State = model.QueueUp
	case f.Kind == sched.RaiseQueueLimit:
		measure, _ := model.MeasureOf(f.Key)
		q.Limits[f.Key] = measure.Amount(f.To)
	case f.Key == "":
		q.Nodes = ""
	default:
		delete(q.NodeSelector, f.Key)
	}
	return q
}

// changed is the configuration after a fix. The fix's entry goes first, where find meets it before the old one.
func changed(cfg *model.ClusterConfig, job model.JobName, f sched.Fix) *model.ClusterConfig {
	entry := entryAfter(cfg, job, f)
	return &model.ClusterConfig{
		Queues: append(entry.Queues, cfg.Queues...), Quotas: append(entry.Quotas, cfg.Quotas...),
		Reservations: append(entry.Reservations, cfg.Reservations...),
	}
}

func find[T any](items []T, matches func(T) bool) (found T) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		found = items[at]
	}
	return found
}
