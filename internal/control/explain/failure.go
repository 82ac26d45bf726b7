package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// Failures are attempts of one job that failed alike.
type Failures struct {
	First        model.Attempt // the first that ended its task, or else the first of all
	Count        int
	Final        int   // how many of them ended their task
	Nodes        int   // on how many nodes they ran
	LeastPeak    int64 // the lowest peak memory among them, in bytes
	EndOfLog     []byte
	LogIsPartial bool // EndOfLog may begin within a line
	// GoodElsewhere says that attempts of the job have succeeded on other nodes.
	GoodElsewhere bool
}

// Failure puts a group of failures into words.
func (s Subject) Failure(g Failures) model.Failure {
	a, o := g.First, g.First.Outcome
	f := model.Failure{
		Task: a.Task, Attempt: a.Number, Runnable: o.Runnable, Node: a.Node, ExitCode: o.ExitCode, Cause: o.Cause, Elapsed: o.Elapsed,
		Message: s.outcome(*o), Pattern: s.pattern(g), Fix: s.fixOfFailure(a), Count: g.Count, Final: g.Final,
	}
	f.LogTail, f.ErrorLine = quoteLog(g.EndOfLog, g.LogIsPartial)
	if s.Demand.TaskCount > 1 && s.taskNoun() != "node" {
		f.TaskName = s.taskName(a.Task)
	}
	if o.Limit != 0 {
		f.Limit = o.Limit.String()
	}
	if o.MemoryLimitMiB > 0 {
		f.Limit = fmt.Sprintf("%dMiB", o.MemoryLimitMiB)
	}
	if o.Usage.PeakMemoryBytes > 0 {
		f.Peak = fmt.Sprintf("%dMiB", mebibytes(o.Usage.PeakMemoryBytes))
	}
	return f
}

// mebibytes rounds a number of bytes to the nearest MiB, but not to none.
func mebibytes(n int64) int64 { return max(1, (n+1<<19)>>20) }

// outcome is Outcome in the terms of the job's author.
func (s Subject) outcome(o model.Outcome) string {
	who := s.either(culprit(o), s.scriptNoun(o))
	switch {
	case o.Cause == model.CauseTaskTimeout && s.Demand.MaxRunDuration == 0:
		return fmt.Sprintf("%s was stopped after %v, at the time limit of %s, which is %s", who, o.Elapsed, s.queue(s.Demand.Queue), o.Limit.Exact())
	case o.Cause == model.CauseTaskTimeout && s.isFromSbatch():
		return fmt.Sprintf("%s was stopped at its --time of %s", who, o.Limit.Exact())
	}
	return describe(o, who)
}

// Outcome is a clause on how an attempt ended, if it did not succeed.
func Outcome(o model.Outcome) string { return describe(o, culprit(o)) }

func culprit(o model.Outcome) string {
	switch {
	case o.Runnable == nil:
		return "the task"
	case o.RunnableName == "":
		return fmt.Sprint("runnable ", *o.Runnable)
	}
	return fmt.Sprintf("runnable %d (%s)", *o.Runnable, o.RunnableName)
}

func describe(o model.Outcome, who string) string {
	detail := prefixed(": ", o.Detail)
	switch o.Cause {
	case model.CauseExitCode:
		return fmt.Sprintf("%s exited with code %d%s", who, o.ExitCode, detail)
	case model.CauseSignal:
		return who + " was killed by " + o.Signal + detail
	case model.CauseTaskTimeout:
		text := fmt.Sprintf("the task's maxRunDuration of %v was exceeded after %v", o.Limit, o.Elapsed)
		if o.Runnable != nil {
			text += ", in " + who
		}
		return text
	case model.CauseRunnableTimeout:
		return fmt.Sprintf("%s exceeded its timeout of %v after %v", who, o.Limit, o.Elapsed)
	case model.CauseOutOfMemory:
		return who + " was killed for memory: " + memory(o) + prefixed("; ", o.Detail)
	case model.CauseProcessLimit:
		return who + " could not start more processes" + detail
	case model.CauseDiskFull:
		return who + " ran out of disk space" + detail
	case model.CauseLaunchFailed, model.CauseImagePullFailed:
		return who + " could not start" + detail
	case "":
		return "the task was stopped: " + stopped(o.Stopped) + detail
	}
	if o.Detail == "" {
		return "the task ended with " + string(o.Cause)
	}
	return o.Detail
}

func memory(o model.Outcome) string {
	text := "the node ran out"
	if o.MemoryLimitMiB > 0 {
		text = fmt.Sprintf("the limit is %d MiB", o.MemoryLimitMiB)
	}
	if peak := o.Usage.PeakMemoryBytes; peak > 0 {
		text += fmt.Sprintf(", and the task's peak was %d MiB", mebibytes(peak))
	}
	return text
}

func stopped(reason model.StopReason) string {
	switch reason {
	case model.StopCancelled:
		return "its job was cancelled"
	case model.StopRequeued:
		return "it was requeued"
	case model.StopUnused:
		return "its node had no free slot for it"
	case model.StopNodeFault:
		return "its node could not start it"
	case model.StopGang:
		return "another task of its gang has failed or was lost"
	case model.StopShutdown:
		return "its node's agent was shut down"
	}
	return "the server had given up on it"
}

// pattern says what the failures have in common that hints at their cause.
func (s Subject) pattern(g Failures) string {
	var found []string
	if g.Count > 1 && g.Nodes == 1 && g.GoodElsewhere {
		found = append(found, fmt.Sprintf("all %d ran on %s, while tasks succeeded on other nodes", g.Count, g.First.Node))
	}
	const near = 0.9
	request := s.Demand.PerTask.MemoryMiB
	usedMostOfIt := g.LeastPeak > 0 && float64(g.LeastPeak) >= near*float64(request<<20)
	// These causes speak for themselves. The message of one for memory has the peak already.
	isExplained := !slices.Contains([]model.Cause{model.CauseExitCode, model.CauseSignal}, g.First.Outcome.Cause)
	if usedMostOfIt && !isExplained && !s.namesNoMemory() {
		found = append(found, fmt.Sprintf("%s %d MiB of memory, %s", verb(g.Count, "it used", "each used at least"), mebibytes(g.LeastPeak), s.memoryAsked()))
	}
	return strings.Join(found, "; ")
}

func (s Subject) memoryAsked() string {
	if share := s.Demand.Share; share.Of(model.ResourceMemory) > 0 {
		return fmt.Sprintf("and has %d MiB, sized from %s", s.Demand.PerTask.MemoryMiB, share.MachineType)
	}
	if s.Demand.Defaults.Memory {
		return fmt.Sprintf("and the default is %d MiB", s.Demand.PerTask.MemoryMiB)
	}
	return fmt.Sprintf("of %d MiB requested", s.Demand.PerTask.MemoryMiB)
}

// keptToRequest reports whether a task was killed for memory though it used no more than it asked for.
func (s Subject) keptToRequest(o *model.Outcome) bool {
	if o.Cause != model.CauseOutOfMemory {
		return false
	}
	// An agent in a pod or of an earlier release gives no verdict, but its figures may.
	hasVerdict := o.Detail != "" && !s.Demand.InPods
	peak := o.Usage.PeakMemoryBytes
	peakIsWithin := o.MemoryLimitMiB == 0 && peak > 0 && peak <= s.Demand.PerTask.MemoryMiB<<20
	return o.WithinRequest || (peakIsWithin && !hasVerdict)
}

func (s Subject) fixOfMemory(a model.Attempt) string {
	request := s.Demand.PerTask.MemoryMiB
	switch {
	case s.namesNoMemory():
		return "say with --mem how much memory the job needs"
	case s.keptToRequest(a.Outcome):
		return "the task was not at fault, so an admin should stop what else takes memory on " + a.Node + ", or lower the memory that its agent offers"
	case s.isFromSbatch():
		return fmt.Sprintf("ask for more than %d MiB on each node, with --mem or --mem-per-cpu", request)
	case request < s.Demand.Share.Of(model.ResourceMemory):
		return fmt.Sprintf("run it where it can have more of the memory of %s than %d MiB", s.Demand.Share.MachineType, request)
	case s.Demand.Share.Of(model.ResourceMemory) > 0:
		return fmt.Sprintf("choose a machineType with more memory than %s, or set computeResource.memoryMib above %d", s.Demand.Share.MachineType, request)
	case s.Demand.Defaults.Memory:
		return fmt.Sprintf("set computeResource.memoryMib above its default of %d", request)
	}
	return fmt.Sprintf("raise computeResource.memoryMib from %d", request)
}

func (s Subject) fixOfFailure(a model.Attempt) string {
	switch o := a.Outcome; o.Cause {
	case model.CauseTaskTimeout:
		if own := s.Demand.MaxRunDuration; own == 0 || own == s.QueueTimeLimit {
			return s.either("choose another queue", "choose another partition with -p") + ", or have an admin raise this one's limit with candor queue set"
		}
		return s.either("raise taskSpec.maxRunDuration", "submit it again with a longer --time")
	case model.CauseRunnableTimeout:
		return "raise that runnable's timeout"
	case model.CauseOutOfMemory:
		return s.fixOfMemory(a)
	case model.CauseProcessLimit:
		if o.WithinRequest {
			return "the task kept to its own limit, so run it again; if that fails too, an admin should stop what else takes processes on " + a.Node
		}
		return "start fewer processes and threads at once, or have an admin raise the node's limit"
	case model.CauseDiskFull:
		return "write less there, or write to a volume; otherwise an admin must free space on that disk"
	case model.CauseOutputFailed:
		if strings.HasPrefix(o.Detail, model.OutputsNotStored) {
			return "put that right and run the job again; to download the outputs that were stored: candor fetch " + s.reference()
		}
		if len(model.ServedBucketsOf(s.Demand.Features)) > 0 {
			return "see that the bucket has room and that the node reaches the server, and run the task again"
		}
		return "make room for the file, or choose another with --output; the output is also in: candor logs " + s.reference()
	case model.CauseImagePullFailed:
		return "check imageUri, and the registry's username and password"
	case model.CauseNodeLost, model.CauseRebooted, model.CausePreempted, model.CauseDeviceFailed:
		canBeRetried := s.Demand.ClientTimeout == 0
		if canBeRetried && s.Demand.Retry.MaxRetries == 0 && a.State == model.TaskFailed && !a.StartTime.IsZero() {
			return s.either("set maxRetryCount to have such tasks run again, or: ", "") + "candor retry " + s.reference()
		}
	}
	return ""
}
