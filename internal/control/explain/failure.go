package explain

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/model"
)

// Failures are attempts of one job that failed alike.
type Failures struct {
	First        model.Attempt
	Count        int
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
		Message: Outcome(*o), Pattern: s.pattern(g), Fix: s.fixOfFailure(a), LogTail: lastLines(g.EndOfLog, g.LogIsPartial), Count: g.Count,
	}
	if o.Limit != 0 {
		f.Limit = o.Limit.String()
	}
	if o.MemoryLimitMiB > 0 {
		f.Limit = fmt.Sprintf("%dMiB", o.MemoryLimitMiB)
	}
	if o.Cause == model.CauseOutOfMemory && o.Usage.PeakMemoryBytes > 0 {
		f.Peak = fmt.Sprintf("%dMiB", mebibytes(o.Usage.PeakMemoryBytes))
	}
	return f
}

// mebibytes rounds a number of bytes to the nearest MiB.
func mebibytes(n int64) int64 { return (n + 1<<19) >> 20 }

// Outcome is a clause on how an attempt ended, if it did not succeed.
func Outcome(o model.Outcome) string {
	who := "the task"
	if o.Runnable != nil {
		who = fmt.Sprint("runnable ", *o.Runnable)
		if o.RunnableName != "" {
			who += " (" + o.RunnableName + ")"
		}
	}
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
	lackedSomethingElse := g.First.Outcome.Cause == model.CauseDiskFull || g.First.Outcome.Cause == model.CauseProcessLimit
	switch {
	case !usedMostOfIt || lackedSomethingElse || s.keptToRequest(g.First.Outcome):
	case s.namesNoMemory():
		if g.First.Outcome.Cause == model.CauseOutOfMemory {
			found = append(found, fmt.Sprintf("%s used at least %d MiB of memory, and the job named no amount", verb(g.Count, "it", "each"), mebibytes(g.LeastPeak)))
		}
	default:
		found = append(found, fmt.Sprintf("%s used at least %d MiB of memory, of %d MiB requested", verb(g.Count, "it", "each"), mebibytes(g.LeastPeak), request))
	}
	return strings.Join(found, "; ")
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

func (s Subject) isFromSbatch() bool { return s.Demand.Slurm != "" }

// namesNoMemory reports whether the job is from sbatch without --mem, which then asks for the least that there is.
func (s Subject) namesNoMemory() bool { return s.isFromSbatch() && s.Demand.PerTask.MemoryMiB == 1 }

func (s Subject) fixOfMemory(a model.Attempt) string {
	request := s.Demand.PerTask.MemoryMiB
	switch {
	case s.namesNoMemory():
		return "say with --mem how much memory the job needs"
	case s.keptToRequest(a.Outcome):
		return "the task kept to its request, so an admin should stop what else takes memory on " + a.Node + ", or lower the memory that its agent offers"
	case s.isFromSbatch():
		return fmt.Sprintf("ask for more than %d MiB on each node, with --mem or --mem-per-cpu", request)
	}
	return fmt.Sprintf("raise computeResource.memoryMib from %d", request)
}

func (s Subject) fixOfFailure(a model.Attempt) string {
	switch o := a.Outcome; o.Cause {
	case model.CauseTaskTimeout:
		if s.Demand.MaxRunDuration == 0 {
			return "the limit is that of queue " + s.Demand.Queue + ": choose another queue, or have its maxRunDuration raised"
		}
		return "raise taskSpec.maxRunDuration"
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
		return "make room for the file, or choose another with --output; the output is also in: candor logs " + Reference(s.Name)
	case model.CauseImagePullFailed:
		return "check imageUri, and the registry's username and password"
	case model.CauseNodeLost, model.CauseRebooted, model.CausePreempted, model.CauseDeviceFailed:
		if s.Demand.Retry.MaxRetries == 0 && a.State == model.TaskFailed && !a.StartTime.IsZero() {
			return "set maxRetryCount to have such tasks run again, or: candor retry " + Reference(s.Name)
		}
	}
	return ""
}

// lastLines is the end of a log as a terminal would have shown it. The lines need not be valid
// UTF-8, since encoding them as JSON repairs them.
func lastLines(log []byte, partial bool) []string {
	const lines, width = 10, 500
	tail := []string{}
	for line := range bytes.Lines(log) {
		line = bytes.TrimRight(line, "\r\n")
		line = line[bytes.LastIndexByte(line, '\r')+1:] // Keep what a progress bar showed last.
		tail = append(tail, keepEnd(string(line), width))
	}
	if partial && len(tail) > 1 {
		tail = tail[1:]
	}
	return tail[max(len(tail)-lines, 0):]
}

// keepEnd cuts the start off a text that is longer than maxBytes, at a character boundary.
func keepEnd(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	start := len(text) - maxBytes
	last := start + utf8.UTFMax - 1 // Binary output may have no boundary at all.
	for start < last && !utf8.RuneStart(text[start]) {
		start++
	}
	return "…" + text[start:]
}
