package trust

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// SeesAll reports whether the caller is tied to no project.
func (c Caller) SeesAll() bool { return c.Project == "" }

// Sees reports whether the caller may know of a project's jobs.
func (c Caller) Sees(project string) bool { return c.SeesAll() || c.Project == project }

// SeesJob is Sees for the full name of a job.
func (c Caller) SeesJob(name string) bool {
	return c.SeesAll() || strings.HasPrefix(name, "projects/"+c.Project+"/")
}

// SeesNode hides the VMs and pods of other projects, because they are named after their jobs.
func (c Caller) SeesNode(node model.Node) bool {
	return node.Job == "" || c.SeesJob(node.Job)
}

// SeesReservation hides another project's reservation, unless it is shared with the caller's or is for maintenance.
func (c Caller) SeesReservation(r model.ReservationStatus) bool {
	return r.Maintenance || c.Sees(r.Project) || slices.Contains(r.SharedWith, c.Project)
}

// Narrow turns store.AnyScope into the caller's project, if the caller is tied to one.
func (c Caller) Narrow(project string) string {
	if project == store.AnyScope && !c.SeesAll() {
		return c.Project
	}
	return project
}
