package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/candor-batch/candor/openapi/client"
)

func (p *whyPage) allFailures() {
	for _, f := range first(p.why.Failures, p.failures, &p.left.failures) {
		switch {
		case p.isFull:
			p.failureWithCodes(f)
		case f.InSummary:
			p.prose(0, blamedFailure(f))
		default:
			p.prose(0, otherFailure(f))
		}
		p.logTail(f)
		if f.Pattern != "" {
			p.prose(1, "Hint: "+sentence(f.Pattern))
		}
		if f.Fix != "" && (p.isFull || !p.said[f.Fix]) {
			p.said[f.Fix] = true
			p.advice(1, "Fix: ", f.Fix)
		}
	}
}

func (p *whyPage) failureWithCodes(f client.Failure) {
	which := fmt.Sprintf("%s, attempt %d%s", cmp.Or(f.TaskName, fmt.Sprint("task ", f.Task)), f.Attempt, prefixed(", on ", f.Node))
	cause := fmt.Sprintf("[%s; exit code %d%s]", f.Cause, f.ExitCode, prefixed("; peak memory ", f.Peak))
	if f.Count > 1 {
		p.prose(0, fmt.Sprintf("Failed %d times, as in %s %s", f.Count, which, cause))
	} else {
		p.prose(0, fmt.Sprintf("Failed in %s %s", which, cause))
	}
	p.prose(1, f.Message)
}

// blamedFailure adds to the summary, which has said what happened.
func blamedFailure(f client.Failure) string {
	text := "It had no node."
	if f.Node != "" {
		text = "It ran on " + f.Node + "."
	}
	if f.Count > 1 {
		text += " " + count(f.Count-1, "other attempt") + " failed in the same way."
	}
	if len(f.LogTail) > 0 {
		text += " Its log ends:"
	}
	return text
}

func otherFailure(f client.Failure) string {
	lead := "Failed"
	switch {
	case f.Final == 0 && f.Cause == client.CausePreempted:
		lead = "Interrupted"
	case f.Final == 0:
		lead = "Queued again after failing"
	}
	if f.Count > 1 {
		lead += fmt.Sprintf(" %d times", f.Count)
	}
	where := prefixed(" in ", f.TaskName) + prefixed(" on ", f.Node)
	if f.Count > 1 && where != "" {
		where = ", as" + where
	}
	return lead + where + ": " + sentence(f.Message)
}

// logTail quotes the last lines of a log. The line with the error is always among them, and is never cut.
func (p *whyPage) logTail(f client.Failure) {
	most := p.logLines
	if !p.isFull && !f.InSummary {
		most = min(most, 3)
	}
	start := max(len(f.LogTail)-most, 0)
	p.left.logLines += start
	shown := f.LogTail[start:]
	if f.ErrorLine != "" && !slices.Contains(shown, f.ErrorLine) {
		p.logLine(f.ErrorLine)
		p.logLine("...")
		if slices.Contains(f.LogTail, f.ErrorLine) {
			p.left.logLines--
		}
	}
	for i, line := range shown {
		mayBeCut := line != f.ErrorLine && i < len(shown)-1
		if mayBeCut && p.width > 0 {
			line = truncate(line, max(p.width-len(logPrefix), minWrap))
		}
		p.logLine(line)
	}
}

const logPrefix = "  | "

func (p *whyPage) logLine(line string) {
	line = Escape(strings.ReplaceAll(line, "\t", "    "))
	if p.width > 0 {
		line = runewidth.Wrap(line, max(p.width-len(logPrefix), minWrap))
	}
	for row := range strings.SplitSeq(line, "\n") {
		p.lines = append(p.lines, logPrefix+row)
	}
}

// prefixed puts a separator before a text, unless that is empty.
func prefixed(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}
