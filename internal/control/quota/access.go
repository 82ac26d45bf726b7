package quota

import (
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// Access is who may use a reservation.
type Access struct {
	Name, Project    string
	SharedWith       []string
	SpecificRequired bool
}

// Miss is a reason why a job cannot use a reservation. The empty Miss means that it can.
type Miss string

// The misses that do not depend on the machine.
const (
	MissDeclined     Miss = "declined"      // the job asks for no reservation
	MissOtherName    Miss = "other name"    // the job names another
	MissOtherProject Miss = "other project" // it is not shared with the job's project
	MissMustBeNamed  Miss = "must be named" // it is kept for jobs that name it
)

// Admits says why a project's job may not use the reservation, if it may not. The job wants
// "" for any reservation, model.NoReservation, NAME or projects/P/reservations/NAME.
func (a Access) Admits(project, wanted string) Miss {
	switch {
	case wanted == model.NoReservation:
		return MissDeclined
	case wanted != "" && !a.IsNamed(wanted):
		return MissOtherName
	case project != a.Project && !slices.Contains(a.SharedWith, project):
		return MissOtherProject
	case wanted == "" && a.SpecificRequired:
		return MissMustBeNamed
	}
	return ""
}

// IsNamed reports whether a job's name for a reservation means this one.
func (a Access) IsNamed(wanted string) bool {
	parts := strings.Split(wanted, "/")
	return parts[len(parts)-1] == a.Name && (len(parts) == 1 || parts[1] == a.Project)
}
