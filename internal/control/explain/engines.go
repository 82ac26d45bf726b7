package explain

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// googlesInfo has the beginnings of the informational events that Google also sends, and that engines look for.
var googlesInfo = []string{"Quota checking process", "VM in Managed Instance Group", "Job gets non-retryable information"}

// IsForEngines reports whether a workflow engine should see an event of a job. Engines take a description for the name of a step
// or for the job's status, so Candor's notes are left out. They still learn what a job reserves, and why it is waiting to start.
func IsForEngines(kind, description string, isWaiting bool) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(description, prefix) }
	switch {
	case kind != model.EventOperationalInfo:
		return true
	case begins(waitEvent):
		return isWaiting
	}
	return begins(sizeEvent) || slices.ContainsFunc(googlesInfo, begins)
}
