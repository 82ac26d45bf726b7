package view

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/openapi/client"
)

// MaxLogPointers is the most attempts that LogPointers lists one by one.
const MaxLogPointers = 10

// LogPointers says how to read the log of each attempt. It writes YAML comments, so that
// the document before it keeps its meaning. The job is spelt as a command takes it.
func LogPointers(job string, isOneTask bool, attempts []client.Attempt) string {
	command := func(task, attempt any) string {
		if isOneTask {
			return fmt.Sprintf("candor logs %s --attempt %v", job, attempt)
		}
		return fmt.Sprintf("candor logs %s --task %v --attempt %v", job, task, attempt)
	}
	var lines []string
	switch {
	case len(attempts) == 0:
		lines = append(lines, "There are no logs, since no attempt has been made.")
	case len(attempts) > MaxLogPointers:
		lines = append(lines, "Logs of one attempt: "+command("TASK", "ATTEMPT"), "To list the attempts: candor tasks "+job+" --attempts")
	default:
		for _, a := range attempts {
			lines = append(lines, fmt.Sprintf("Logs of task %d, attempt %d, on %s: %s", a.Task, a.Attempt, a.Node, command(a.Task, a.Attempt)))
		}
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString("# " + Escape(line) + "\n")
	}
	return out.String()
}
