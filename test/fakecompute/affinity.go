package fakecompute

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
)

const (
	anyReservation      = "ANY_RESERVATION"
	noReservation       = "NO_RESERVATION"
	specificReservation = "SPECIFIC_RESERVATION"
	reservationKey      = "compute.googleapis.com/reservation-name"
)

var reservationValue = regexp.MustCompile(`^(?:projects/([^/]+)/reservations/)?([^/]+)$`)

func (vm *instance) affinity() string {
	if kind := vm.GetReservationAffinity().GetConsumeReservationType(); kind != "UNSPECIFIED" {
		return cmp.Or(kind, anyReservation)
	}
	return anyReservation
}

func (s *Server) checkAffinity(vm *instance) error {
	const field = "resource.reservationAffinity"
	given := vm.GetReservationAffinity()
	switch kind := vm.affinity(); {
	case kind == anyReservation || kind == noReservation:
		if given.GetKey() != "" || len(given.GetValues()) > 0 {
			return invalid(field, kind, "Key and values can be set only for %s.", specificReservation)
		}
		return nil
	case kind != specificReservation:
		return invalid(field+".consumeReservationType", kind, "")
	case given.GetKey() != reservationKey && "compute."+given.GetKey() != reservationKey:
		return invalid(field+".key", given.GetKey(), "Must be %s.", reservationKey)
	case len(given.Values) != 1 || !reservationValue.MatchString(given.Values[0]):
		return invalid(field+".values", given.Values, "Must be one name, or projects/PROJECT/reservations/NAME.")
	case vm.usesSpotQuota():
		return invalid(field, kind, "Spot and Flex-start VMs cannot consume reservations.")
	}
	switch r := s.namedReservation(vm); {
	case r == nil:
		return invalid(field, given.Values[0], "Specified reservations %v do not exist.", given.Values)
	case !r.GetSpecificReservationRequired():
		return invalid(field, given.Values[0], "Specified reservation %s does not allow specific targeting.", r.GetName())
	case !r.fits(vm):
		return invalid(field, given.Values[0], "Specified reservation %s does not match the instance: it is for %s, not %s.", r.GetName(), r.shape, vm.shape)
	}
	return nil
}

func (s *Server) namedReservation(vm *instance) *reservation {
	match := reservationValue.FindStringSubmatch(vm.ReservationAffinity.Values[0])
	owner := s.projects[cmp.Or(match[1], vm.project.id)]
	if owner == nil {
		return nil
	}
	if r := owner.reservations[owner.path("zones", vm.zone, "reservations", match[2])]; r != nil && r.serves(vm.project) {
		return r
	}
	return nil
}

func (r *reservation) serves(p *project) bool {
	return r.project == p || r.ShareSettings.GetShareType() == "ORGANIZATION" || r.ShareSettings.ProjectMap[p.id] != nil
}

func (r *reservation) fits(vm *instance) bool {
	return r.zone == vm.zone && r.shape == vm.shape && !vm.usesSpotQuota() && r.serves(vm.project)
}

func (r *reservation) free() int64 {
	return r.SpecificReservation.GetCount() - r.SpecificReservation.GetInUseCount()
}

// freeReservation returns the reservation that the VM would use now, or nil. Like
// Google, it uses up single-project reservations before shared ones.
func (s *Server) freeReservation(vm *instance) *reservation {
	var candidates []*reservation
	switch vm.affinity() {
	case specificReservation:
		if r := s.namedReservation(vm); r != nil && r.free() > 0 && r.fits(vm) {
			return r
		}
	case anyReservation:
		for _, p := range s.projects {
			for _, r := range p.reservations {
				if !r.GetSpecificReservationRequired() && r.free() > 0 && r.fits(vm) {
					candidates = append(candidates, r)
				}
			}
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MinFunc(candidates, func(a, b *reservation) int {
		return cmp.Or(cmp.Compare(len(a.ShareSettings.ProjectMap), len(b.ShareSettings.ProjectMap)), cmp.Compare(a.GetId(), b.GetId()))
	})
}

func reservationFull(vm *instance) error {
	return refusal(http.StatusServiceUnavailable, "insufficientCapacity", "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS",
		"Specified reservation %s does not have available resources for the request.", vm.ReservationAffinity.Values[0])
}

// consume moves the VM out of its reservation and into r, which may be nil.
func (vm *instance) consume(r *reservation) {
	if old := vm.reservation; old != nil {
		*old.SpecificReservation.InUseCount--
	}
	vm.reservation = r
	vm.ResourceStatus = &computepb.ResourceStatus{}
	if r != nil {
		*r.SpecificReservation.InUseCount++
		vm.ResourceStatus.ReservationConsumptionInfo = &computepb.ResourceStatusReservationConsumptionInfo{ConsumedReservation: new(r.path())}
	}
}

// fillReservations moves running VMs into the automatic reservations that have
// room, oldest first.
func (s *Server) fillReservations() {
	var movers []*instance
	for vm := range s.allInstances() {
		if vm.reservation == nil && vm.GetStatus() != "TERMINATED" && s.freeReservation(vm) != nil {
			movers = append(movers, vm)
		}
	}
	slices.SortFunc(movers, func(a, b *instance) int { return cmp.Compare(a.GetId(), b.GetId()) })
	for _, vm := range movers {
		vm.consume(s.freeReservation(vm))
	}
}
