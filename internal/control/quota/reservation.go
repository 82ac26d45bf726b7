package quota

import (
	"slices"
	"strings"
)

// Reservation is a Compute Engine reservation.
type Reservation struct {
	Access
	Zone         string
	Machine      Machine
	Count, InUse int
	Ready        bool
}

// Free is how many more VMs it takes.
func (r *Reservation) Free() int { return max(0, r.Count-r.InUse) }

// The misses that depend on the machine.
const (
	MissMachineType Miss = "machine type"
	MissGPUs        Miss = "GPUs"
	MissCPUPlatform Miss = "CPU platform"
	MissLocalSSDs   Miss = "local SSDs"
	MissPlacement   Miss = "placement"
	MissPreemptible Miss = "preemptible"
	MissZone        Miss = "zone"
	MissNotReady    Miss = "not ready"
)

// Misses lists all that keeps a project's machine, in any of some zones, out of
// the reservation. Whether there is room is another matter.
func (r *Reservation) Misses(project string, m Machine, zones ...string) []Miss {
	var misses []Miss
	if miss := r.Admits(project, m.Reservation); miss != "" {
		misses = append(misses, miss)
	} else if isSpecific(m) && m.Reservation == r.Name && r.Project != project {
		// A bare name means a reservation of the job's own project.
		misses = append(misses, MissOtherName)
	}
	check := func(miss Miss, differs bool) {
		if differs {
			misses = append(misses, miss)
		}
	}
	own := r.Machine
	check(MissMachineType, own.Type != m.Type)
	check(MissGPUs, own.Type == m.Type && (own.GPU != m.GPU || own.GPUs != m.GPUs))
	check(MissCPUPlatform, !strings.EqualFold(own.MinCPUPlatform, m.MinCPUPlatform))
	check(MissLocalSSDs, own.LocalSSDs != m.LocalSSDs || own.LocalSSDInterface != m.LocalSSDInterface)
	check(MissPlacement, own.Compact != m.Compact)
	check(MissPreemptible, m.Preemptible)
	check(MissZone, !slices.Contains(zones, r.Zone))
	check(MissNotReady, !r.Ready)
	return misses
}

// Path is the reservation's name across zones and projects.
func (r *Reservation) Path() string {
	return "projects/" + r.Project + "/zones/" + r.Zone + "/reservations/" + r.Name
}

// ReservationOwner is the project in a job's name for a reservation, if it has one.
func ReservationOwner(wanted string) string {
	if parts := strings.Split(wanted, "/"); len(parts) > 1 {
		return parts[1]
	}
	return ""
}
