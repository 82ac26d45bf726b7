package view

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/openapi/client"
)

const barWidth = 20

// ProgressLine renders a job's progress as a line for a log.
func ProgressLine(job client.JobSummary) string {
	return Escape(fmt.Sprintf("%s: %s, %s", JobID(job.Name), stateOf(job), tally(job.Tasks)))
}

// ProgressBar renders a job's progress for a terminal, with the reason for its wait
// below. No line fills the width, so each takes one row and can be erased.
func ProgressBar(job client.JobSummary, reason string, width int) []string {
	const reasonRows = 4
	c := job.Tasks
	total := max(Total(c), 1)
	done := (c.Succeeded + c.Failed + c.Unexecuted) * barWidth / total
	live := min((Live(c)*barWidth+total-1)/total, barWidth-done)
	bar := strings.Repeat("#", done) + strings.Repeat("=", live) + strings.Repeat(" ", barWidth-done-live)
	lines := []string{Escape(fmt.Sprintf("[%s] %s  %s  %s", bar, tally(c), stateOf(job), JobID(job.Name)))}
	if reason != "" {
		rows := wrap(Escape(reason), width-1)
		lines = append(lines, rows[:min(len(rows), reasonRows)]...)
	}
	for i, line := range lines {
		lines[i] = truncate(line, width-1)
	}
	return lines
}

// Result renders the line that says how a job finished.
func Result(job client.JobSummary) string {
	line := ProgressLine(job)
	if !job.EndTime.IsZero() {
		line += ", after " + span(job.EndTime.Sub(job.CreateTime))
	}
	return line
}

// stateOf is a job's state, with who has cancelled it.
func stateOf(job client.JobSummary) string {
	if isCancelled(job) && job.CancelledBy != "" {
		return fmt.Sprintf("%s by %s", job.State, job.CancelledBy)
	}
	return string(job.State)
}

func tally(c client.TaskCounts) string {
	text := fmt.Sprintf("%d of %s succeeded", c.Succeeded, count(Total(c), "task"))
	if Live(c) > 0 {
		text += fmt.Sprintf(", %d running", Live(c))
	}
	if Failures(c) > 0 {
		text += fmt.Sprintf(", %d failed", Failures(c))
	}
	if c.Cancelled > 0 {
		text += fmt.Sprintf(", %d cancelled", c.Cancelled)
	}
	if c.Unexecuted > 0 {
		text += fmt.Sprintf(", %d not run to the end", c.Unexecuted)
	}
	return text
}
