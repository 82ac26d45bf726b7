package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

// mostSteps bounds the steps of a remedy. One more step sums up the rest.
const mostSteps = 10

func (s Subject) remedy(r sched.Remedy) model.Remedy {
	remaining := s.Blockers(r.Remaining)
	worded := model.Remedy{Starts: len(remaining) == 0, ThenWaits: len(remaining) > 0 && WaitingHelps(remaining)}
	s.lowered = loweredRequest(s.Demand, r.Fixes)
	for _, fixes := range groupFixes(r.Fixes) {
		worded.Steps = append(worded.Steps, s.step(fixes...))
	}
	if more := len(worded.Steps) - mostSteps; more > 1 {
		worded.Steps = append(worded.Steps[:mostSteps], model.Step{By: model.ByAdmin, Action: "take " + plural(more, "more step") + " like these"})
	}
	for _, b := range remaining {
		worded.Remaining = append(worded.Remaining, b.Message)
	}
	return worded
}

// loweredRequest is what each task takes once some fixes are made.
func loweredRequest(d *model.Demand, fixes []sched.Fix) *model.Resources {
	request := d.PerTask.Clone()
	for _, f := range fixes {
		if f.Kind == sched.LowerRequest {
			request.Set(f.Key, f.To)
		}
	}
	return &request
}

// request is what each task takes, after the remedy that is being worded if there is one.
func (s Subject) request() *model.Resources { return cmp.Or(s.lowered, &s.Demand.PerTask) }

// groupFixes gathers the fixes that one step makes, in the order of the first of each.
func groupFixes(fixes []sched.Fix) (groups [][]sched.Fix) {
	resubmits := slices.ContainsFunc(fixes, sched.Fix.Resubmits)
	places := map[sched.Fix]int{}
	for _, f := range fixes {
		key := f
		switch {
		case f.ChangesJob() || f.Kind == sched.Release && resubmits:
			key = sched.Fix{Kind: sched.LowerRequest}
		case f.Kind == sched.RaiseQueueLimit || f.Kind == sched.DropQueueRule:
			key = sched.Fix{Kind: sched.RaiseQueueLimit, Name: f.Name}
		case slices.Contains([]sched.FixKind{sched.ResumeNode, sched.ReviveNode, sched.FreeDisk, sched.AddFeature, sched.RaiseMaxTasks}, f.Kind):
			key.Name = ""
		}
		if _, isKnown := places[key]; !isKnown {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], f)
	}
	return groups
}

// step words one fix, or a group of them from groupFixes.
func (s Subject) step(fixes ...sched.Fix) model.Step {
	if slices.ContainsFunc(fixes, sched.Fix.Resubmits) {
		return model.Step{By: model.ByOwner, Action: s.resubmission(fixes)}
	}
	switch f := fixes[0]; f.Kind {
	case sched.ShortenRun, sched.MoveToQueue:
		if s.IsPreview {
			return model.Step{By: model.ByOwner, Action: s.resubmission(fixes)}
		}
		return model.Step{By: model.ByOwner, Command: s.updateCommand(fixes)}
	case sched.Release:
		if s.IsPreview {
			return model.Step{By: model.ByOwner, Action: "once it is submitted, release it with candor release"}
		}
		return model.Step{By: model.ByOwner, Command: "candor release " + s.reference()}
	case sched.OpenQueue:
		return editStep(model.ClusterEdit{OpenQueue: f.Name})
	case sched.RaiseQueueLimit, sched.DropQueueRule:
		return editStep(model.ClusterEdit{SetQueue: queueEdit(fixes)})
	case sched.RaiseQuota:
		measure, _ := model.MeasureOf(f.Name)
		quota := model.QuotaEdit{Project: s.Name.Project, Location: s.Name.Location, Metric: f.Name, Limit: measure.Amount(f.To)}
		return editStep(model.ClusterEdit{SetQuota: &quota})
	case sched.ShareReservation:
		return editStep(model.ClusterEdit{ShareReservation: &model.ReservationEdit{Name: f.Name, Project: s.Name.Project}})
	case sched.RemoveReservation:
		return model.Step{By: model.ByAdmin, Command: "candor remove reservation " + shellescape.Quote(f.Name)}
	case sched.JoinNodes:
		return model.Step{By: model.ByAdmin, Action: s.joinNodes(f)}
	}
	return stepOnNodes(fixes)
}

// updateCommand gives the job a shorter time limit, another queue, or both.
func (s Subject) updateCommand(fixes []sched.Fix) string {
	candor := "candor update " + s.reference()
	scontrol := "scontrol update JobId=" + s.reference()
	for _, f := range fixes {
		if f.Kind == sched.MoveToQueue {
			candor += " --queue " + shellescape.Quote(f.Name)
			scontrol += " Partition=" + shellescape.Quote(f.Name)
		} else {
			candor += " --max-run-duration " + model.Duration(f.To).Exact()
			scontrol += " TimeLimit=" + timeOption(time.Duration(f.To))
		}
	}
	// Slurm's limits are whole minutes.
	if slices.ContainsFunc(fixes, func(f sched.Fix) bool { return f.Kind == sched.ShortenRun && time.Duration(f.To) < time.Minute }) {
		return candor
	}
	return s.either(candor, scontrol)
}

func editStep(edit model.ClusterEdit) model.Step {
	return model.Step{By: model.ByAdmin, Command: edit.Command(), Edit: &edit}
}

func queueEdit(fixes []sched.Fix) *model.QueueEdit {
	edit := &model.QueueEdit{Name: fixes[0].Name, Limits: map[string]float64{}}
	for _, f := range fixes {
		switch {
		case f.Kind == sched.RaiseQueueLimit:
			measure, _ := model.MeasureOf(f.Key)
			edit.Limits[f.Key] = measure.Amount(f.To)
		case f.Key == "":
			edit.Nodes = new("")
		default:
			edit.NoNodeSelector = append(edit.NoNodeSelector, f.Key)
		}
	}
	return edit
}

// stepOnNodes words the same fix of one or more nodes.
func stepOnNodes(fixes []sched.Fix) model.Step {
	var names []string
	for _, f := range fixes {
		names = append(names, f.Name)
	}
	slices.SortFunc(names, hostlist.Compare)
	nodes := hostlist.Fold(names)
	agents := verb(len(names), "the agent of ", "the agents of ") + nodes
	step := model.Step{By: model.ByAdmin}
	switch f := fixes[0]; f.Kind {
	case sched.ResumeNode:
		step.Command = "candor node resume " + shellescape.Quote(nodes)
	case sched.ReviveNode:
		step.Action = "bring " + agents + " back"
	case sched.FreeDisk:
		step.Action = "make room on the full " + verb(len(names), "disk", "disks") + " of " + nodes
	case sched.RaiseMaxTasks:
		step.Action = "restart " + agents + " with a higher limit on open files (LimitNOFILE in its unit, or ulimit -n)"
	case sched.AddFeature:
		step.Action = addFeature(nodes, agents, model.Feature(f.Key))
	default:
		step.Command = "candor device clear " + shellescape.Quote(f.Name) + " " + shellescape.Quote(f.Key)
		if !f.Recovered {
			step.Action = "reboot or repair " + f.Name
		}
	}
	return step
}

func addFeature(nodes, agents string, f model.Feature) string {
	if bucket, ok := f.ServedBucket(); ok {
		flag := "--bucket " + bucket + "=FOLDER"
		if _, isProjects := model.ProjectOfBucket(bucket); isProjects {
			flag = "--storage-dir FOLDER"
		}
		return fmt.Sprintf("install gcsfuse on %s, or share the server's folder and start %s with %s; an agent of an earlier release must be upgraded", nodes, agents, flag)
	}
	if bucket, ok := f.Bucket(); ok {
		return fmt.Sprintf("start %s with --bucket %s=FOLDER, or install gcsfuse there", agents, bucket)
	}
	if _, ok := f.Disk(); ok {
		return "serve the job's location from a Compute Engine pool"
	}
	if name, ok := f.UnixUser(); ok {
		return fmt.Sprintf("give %s the Unix user %s; %s must run as root, and be of the server's release", nodes, name, agents)
	}
	switch {
	case f == model.FeatureUsers:
		return "run " + agents + " as root, or with --task-user to have all projects share one user"
	case f.ComesWithRelease():
		return "upgrade " + agents
	}
	return "give " + nodes + " " + feature(f)
}

func (s Subject) joinNodes(f sched.Fix) string {
	var sizes []string
	for resource, n := range s.request().All() {
		if !s.Demand.Defaults.Has(resource) {
			sizes = append(sizes, amount(resource, n))
		}
	}
	text := "join a node (candor agent)" + prefixed(" with ", list(sizes, 0))
	if f.To > 1 {
		text = "join nodes (candor agent) with room for " + plural(f.To, "task") + prefixed(" of ", list(sizes, 0))
	}
	if f.Key != "" {
		text += ", labelled " + s.Demand.TopologyKey + "=" + f.Key
	}
	return text
}
