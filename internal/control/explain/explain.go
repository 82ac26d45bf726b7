// Package explain puts blockers, failures and changes of state into words. It is
// pure, and internal to Candor.
package explain

import (
	"regexp"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

// Subject is the job that is explained, and what its reader may know.
type Subject struct {
	Name   model.JobName
	UID    string
	Demand *model.Demand
	// Config is the cluster file, from which commands that change it are made.
	Config *model.ClusterConfig
	Now    time.Time
	// SeesAll lets the words name the jobs of other projects.
	SeesAll bool
}

// Wait is why a job's pending tasks do not start.
type Wait struct {
	Blockers []model.Blocker
	Estimate *model.Estimate
	Remedies []model.Remedy
	// Stopping is a sentence on those of the job's own tasks that are being stopped, if there are any.
	Stopping string
}

// Wait puts a diagnosis into words, together with what the job's pool reports. For a
// dependency that is pending, it asks blockersOf why the other job waits.
func (s Subject) Wait(d sched.Diagnosis, ofPool []model.Blocker, blockersOf func(job int64) []model.Blocker) Wait {
	w := Wait{Blockers: append(s.Blockers(d.Blockers), s.OfPool(ofPool)...)}
	if len(w.Blockers) == 0 {
		return w
	}
	for _, b := range d.Blockers {
		if await, ok := b.Detail.(sched.Await); ok && await.Result == "" {
			if at := slices.IndexFunc(w.Blockers, func(b model.Blocker) bool { return b.Message == awaited(await) }); at >= 0 {
				inherit(&w.Blockers[at], await.Job, blockersOf(await.Number))
			}
		}
	}
	w.Estimate = s.estimate(d.Estimate, w.Blockers)
	for _, r := range d.Remedies {
		w.Remedies = append(w.Remedies, s.remedy(r))
	}
	return w
}

// FurtherUp returns the blocker of a job that depends, perhaps through others, on one with these blockers.
func FurtherUp(job string, causes []model.Blocker) []model.Blocker {
	if len(causes) == 0 {
		return nil
	}
	dependency := model.Blocker{Code: model.DependencyPending, SlurmReason: slurmspec.Reason(model.DependencyPending), Message: "its dependencies lead to job " + job}
	inherit(&dependency, job, causes)
	return []model.Blocker{dependency}
}

// inherit makes the chief blocker of the job that is waited for the cause of a dependency's blocker.
func inherit(dependency *model.Blocker, job string, causes []model.Blocker) {
	if len(causes) == 0 {
		return
	}
	chief := Chief(causes)
	chief.Message = job + " is waiting: " + chief.Message
	dependency.Causes = []model.Blocker{chief}
	dependency.WaitingHelps = chief.WaitingHelps
	dependency.ClearedBy = chief.ClearedBy
	dependency.Fix = chief.Fix
}

var fullJobName = regexp.MustCompile(`projects/([^/ ]+)/locations/[^/ ]+/jobs/[\w-]+`)

// OfPool takes the names of other projects' jobs out of what a pool reports.
func (s Subject) OfPool(blockers []model.Blocker) []model.Blocker {
	blockers = slices.Clone(blockers)
	for i := range blockers {
		blockers[i].Message = fullJobName.ReplaceAllStringFunc(blockers[i].Message, func(name string) string {
			if s.sees(fullJobName.FindStringSubmatch(name)[1]) {
				return name
			}
			return "of another project"
		})
	}
	return blockers
}

func (s Subject) estimate(e sched.Estimate, blockers []model.Blocker) *model.Estimate {
	const none = "There is no estimate of its start: "
	has := func(code model.Code) bool {
		return slices.ContainsFunc(blockers, func(b model.Blocker) bool { return b.Code == code })
	}
	var why string
	switch {
	case e.AfterGrace:
		return &model.Estimate{StartTime: e.Start, Message: "That holds if the tasks that are being stopped use up their grace period. They may end sooner."}
	case !e.Start.IsZero():
		return &model.Estimate{StartTime: e.Start, Message: "That holds if each task before it runs to its time limit and no job overtakes it."}
	case !WaitingHelps(blockers):
		why = "someone has to act first."
	case e.Unlimited != nil:
		why = "it depends on " + s.jobName(*e.Unlimited) + ", which has no maxRunDuration."
	case e.TooFar:
		why = "too many tasks are ahead of it."
	case has(model.DependencyPending):
		why = "it depends on when other jobs end."
	case s.Demand.Pool != "":
		why = "it depends on when its pool has machines."
	default:
		why = "it depends on when running tasks end."
	}
	return &model.Estimate{Message: none + why}
}

// WaitingHelps reports whether all the blockers pass with nobody acting.
func WaitingHelps(blockers []model.Blocker) bool {
	return !slices.ContainsFunc(blockers, func(b model.Blocker) bool { return !b.WaitingHelps })
}

// Chief picks the blocker that stands for all, of which there must be at least one. One that
// needs someone to act comes first, then a rule that leads the list, and then the jobs ahead.
func Chief(blockers []model.Blocker) model.Blocker {
	at := slices.IndexFunc(blockers, func(b model.Blocker) bool { return !b.WaitingHelps })
	if at < 0 && !isRule(blockers[0].Code) {
		at = slices.IndexFunc(blockers, func(b model.Blocker) bool { return b.Code == model.Priority })
	}
	return blockers[max(at, 0)]
}

func isRule(code model.Code) bool {
	return slices.Contains([]model.Code{model.BeginTime, model.DependencyPending, model.ParallelismLimit, model.QuotaExceeded, model.QueueLimit}, code)
}

func (s Subject) sees(project string) bool { return s.SeesAll || project == s.Name.Project }

// jobName is the shortest name that tells another job from all others.
func (s Subject) jobName(other model.JobName) string {
	switch {
	case other == s.Name:
		return "this job"
	case !s.sees(other.Project):
		return "a job of another project"
	case other.Parent() == s.Name.Parent():
		return other.ID
	}
	return other.String()
}
