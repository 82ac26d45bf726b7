package view

import (
	"fmt"
	"strings"

	"github.com/candor-batch/candor/openapi/client"
)

// MaxLogPointers is the most attempts that LogPointers lists one by one.
const MaxLogPointers = 10

// LogPointers says how to read the log of each attempt. The job is spelt as a command takes it.
func LogPointers(job string, isOneTask bool, attempts []client.Attempt) (lines []string) {
	command := func(task, attempt any) string {
		if isOneTask {
			return fmt.Sprintf("candor logs %s --attempt %v", job, attempt)
		}
		return fmt.Sprintf("candor logs %s --task %v --attempt %v", job, task, attempt)
	}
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
	return lines
}

// DefaultAmounts says which figures of a job's computeResource its owner did not write.
func DefaultAmounts(d client.Defaults) []string {
	switch {
	case d.CPU && d.Memory:
		return []string{"cpuMilli and memoryMib are defaults; the job named neither."}
	case d.CPU:
		return []string{"cpuMilli is a default; the job named no CPUs."}
	case d.Memory:
		return []string{"memoryMib is a default; the job named no memory."}
	}
	return nil
}

// Comments writes lines as YAML comments, so that the document before them keeps its meaning.
func Comments(lines []string) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString("# " + Escape(line) + "\n")
	}
	return out.String()
}
