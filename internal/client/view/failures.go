package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/candor-batch/candor/openapi/client"
)

func (p *whyPage) failure(f client.Failure) {
	which := fmt.Sprintf("task %d, attempt %d", f.Task, f.Attempt)
	if f.Node != "" {
		which += ", on " + f.Node
	}
	cause := fmt.Sprintf("[%s; exit code %d]", f.Cause, f.ExitCode)
	if f.Count > 1 {
		p.prose(0, fmt.Sprintf("Failed %d times, first in %s %s", f.Count, which, cause))
	} else {
		p.prose(0, fmt.Sprintf("Failed in %s %s", which, cause))
	}
	p.prose(1, f.Message)
	if f.Pattern != "" {
		p.prose(1, "pattern: "+f.Pattern)
	}
	if f.Fix != "" {
		p.verbatim(1, "fix: "+f.Fix)
	}
	if len(f.LogTail) > p.logLines {
		p.omitted = true
	}
	for _, line := range f.LogTail[max(len(f.LogTail)-p.logLines, 0):] {
		whole := "  | " + Escape(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
		shown := truncate(whole, p.width)
		if shown != whole {
			p.omitted = true
		}
		p.lines = append(p.lines, shown)
	}
}

// history adds the time that the job waited on each blocker, the longest first.
func (p *whyPage) history() {
	if len(p.why.History) == 0 {
		return
	}
	waits := slices.SortedStableFunc(slices.Values(p.why.History), func(a, b client.Wait) int {
		return cmp.Compare(duration(b.Waited), duration(a.Waited))
	})
	var parts []string
	for _, wait := range first(p, waits, p.waits) {
		part := spanOf(wait.Waited) + " on " + string(wait.Code) + parenthesis(wait.Resource)
		if wait.Count > 1 {
			part += " in " + count(wait.Count, "spell")
		}
		parts = append(parts, part)
	}
	p.prose(0, "Waited "+strings.Join(parts, ", ")+".")
}
