package cli

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/openapi/client"
)

func namesState(name string, state client.TaskState) bool {
	return strings.EqualFold(strings.TrimSpace(name), string(state))
}

// inGooglesStates translates --state for the server, to which a cancelled task has failed.
func inGooglesStates(names []string) []string {
	translated := slices.Clone(names)
	for i, name := range names {
		if namesState(name, view.TaskCancelled) {
			translated[i] = string(client.TaskStateFailed)
		}
	}
	return translated
}

// isWanted tells the failed tasks from the cancelled ones, of those that the server has found for --state.
// JSON has Google's states, so there a cancelled task counts as both.
func (a *app) isWanted(task view.Task, names []string) bool {
	if len(names) == 0 || task.Status.State != client.TaskStateFailed {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return namesState(name, task.ShownState()) || a.json && namesState(name, client.TaskStateFailed)
	})
}
