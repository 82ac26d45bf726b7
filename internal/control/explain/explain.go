// Package explain puts blockers, failures and changes of state into words. It is
// pure, and internal to Candor.
package explain

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

// Subject is the job that is explained, and what its reader may know.
type Subject struct {
	Name   model.JobName
	Number int64
	UID    string
	Demand *model.Demand
	Now    time.Time
	// SeesAll lets the words name the jobs of other projects.
	SeesAll bool
	// IsPreview marks a job that has not been submitted.
	IsPreview bool
	// IsUpstream marks a job that the reader has not asked about, so that a fix must name it.
	IsUpstream bool
	// Lookup finds another live job. It returns nil if there is none, and may be nil itself.
	Lookup func(number int64) *sched.Job
	// QueueTimeLimit is the maxRunDuration of its queue. Only Failure needs it.
	QueueTimeLimit model.Duration

	lowered *model.Resources // what each task takes after the remedy that is being worded
}

// Wait is why a job's pending tasks do not start.
type Wait struct {
	Blockers []model.Blocker
	Estimate *model.Estimate
	Remedies []model.Remedy
	// Stopping is a sentence on those of the job's own tasks that are being stopped, if there are any.
	Stopping string
	// Resized is the event that a previewed job would get if its tasks cannot have their share of its machine type.
	Resized string
}

// Wait puts a diagnosis into words, together with what the job's pool reports. It calls
// follow for each dependency that is pending.
func (s Subject) Wait(d sched.Diagnosis, ofPool []model.Blocker, follow func(sched.Await) Upstream) Wait {
	w := Wait{Blockers: append(s.followedBlockers(d.Blockers, follow), s.OfPool(ofPool)...)}
	if len(w.Blockers) == 0 {
		return w
	}
	s.noteQueue(w.Blockers, d)
	w.Estimate = s.estimate(d.Estimate, w.Blockers)
	for _, r := range d.Remedies {
		w.Remedies = append(w.Remedies, s.remedy(r))
	}
	return w
}

var fullJobName = regexp.MustCompile(`projects/([^/ ]+)/locations/[^/ ]+/jobs/[\w-]+`)

// OfPool takes the names of other projects' jobs out of what a pool reports.
func (s Subject) OfPool(blockers []model.Blocker) []model.Blocker {
	blockers = slices.Clone(blockers)
	for i := range blockers {
		blockers[i].Message = fullJobName.ReplaceAllStringFunc(blockers[i].Message, func(name string) string {
			switch id, isSibling := strings.CutPrefix(name, s.Name.Parent()+"/jobs/"); {
			case isSibling:
				return id
			case s.sees(fullJobName.FindStringSubmatch(name)[1]):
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
	case !WaitingHelps(blockers):
		why = "someone has to act first."
	case e.AfterGrace:
		return &model.Estimate{StartTime: e.Start, Message: "That holds if the tasks that are being stopped use up their grace period. They may end sooner."}
	case !e.Start.IsZero():
		return &model.Estimate{StartTime: e.Start, Message: "That holds if each task before it runs to its time limit and no job overtakes it."}
	case e.Unlimited != nil:
		why = "it depends on " + s.otherJob(e.Unlimited.Job, e.Unlimited.Number) + ", which has no time limit."
	case e.TooFar:
		why = "too many tasks are ahead of it."
	case has(model.DependencyPending) && slices.ContainsFunc(s.Demand.After, awaitsStart):
		why = "it depends on the jobs that it waits for."
	case has(model.DependencyPending):
		why = "it depends on when other jobs end."
	case s.Demand.Pool != "":
		why = "it depends on when its pool has machines."
	case has(model.NodeUnavailable) || has(model.DeviceUnhealthy):
		why = "it depends on when a node or a device recovers."
	default:
		why = "it depends on when running tasks end."
	}
	return &model.Estimate{Message: none + why}
}

// WaitingHelps reports whether all the blockers pass with nobody acting.
func WaitingHelps(blockers []model.Blocker) bool {
	return !slices.ContainsFunc(blockers, needsAction)
}

func awaitsStart(d model.Dependency) bool { return d.State == model.AwaitStart }

func needsAction(b model.Blocker) bool { return !b.WaitingHelps }

// Chief picks the blocker that stands for all, of which there must be at least one. One that
// needs someone to act comes first, then a rule that leads the list, and then the jobs ahead.
func Chief(blockers []model.Blocker) model.Blocker { return blockers[chiefIndex(blockers)] }

func chiefIndex(blockers []model.Blocker) int {
	at := slices.IndexFunc(blockers, needsAction)
	if at < 0 && !isRule(blockers[0].Code) {
		at = slices.IndexFunc(blockers, func(b model.Blocker) bool { return b.Code == model.Priority })
	}
	return max(at, 0)
}

func isRule(code model.Code) bool {
	return slices.Contains([]model.Code{model.BeginTime, model.DependencyPending, model.ParallelismLimit, model.QuotaExceeded, model.QueueLimit, model.Maintenance}, code)
}
