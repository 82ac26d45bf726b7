package fakecompute

import (
	"cmp"
	"path"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

const maxReservationCount = 1000

type reservation struct {
	*computepb.Reservation
	project *project
	zone    string
	shape   shape
}

func (r *reservation) path() string {
	return r.project.path("zones", r.zone, "reservations", r.GetName())
}

func (r *reservation) wire() *computepb.Reservation { return r.Reservation }

// newReservation checks a request, and fills in its output fields.
func (s *Server) newReservation(p *project, zone string, given *computepb.Reservation) (*reservation, error) {
	if err := checkName("resource.name", given.GetName()); err != nil {
		return nil, err
	}
	if err := checkZone(zone); err != nil {
		return nil, err
	}
	specific := given.GetSpecificReservation()
	if count := specific.GetCount(); count < 1 || count > maxReservationCount {
		return nil, invalid("resource.specificReservation.count", count, "Must be from 1 to %d.", maxReservationCount)
	}
	hardware := specific.GetInstanceProperties()
	shape, err := newShape(hardware.GetMachineType(), hardware.GetMinCpuPlatform(), hardware.GetGuestAccelerators(), len(hardware.GetLocalSsds()))
	if err != nil {
		return nil, err
	}
	for _, policy := range given.ResourcePolicies {
		if _, err := find(p.policies, p.path("regions", regionOf(zone), "resourcePolicies", path.Base(policy))); err != nil {
			return nil, err
		}
		shape.placement = path.Base(policy)
	}
	r := &reservation{Reservation: given, project: p, zone: zone, shape: shape}
	if p.reservations[r.path()] != nil {
		return nil, alreadyExists(r.path())
	}
	r.Kind = new("compute#reservation")
	r.Id = s.newID()
	r.CreationTimestamp = timestamp()
	r.Status = new("READY")
	r.SelfLink = link(r.path())
	r.Zone = link(p.path("zones", zone))
	r.SpecificReservationRequired = new(r.GetSpecificReservationRequired())
	r.ShareSettings = cmp.Or(r.ShareSettings, &computepb.ShareSettings{ShareType: new("LOCAL")})
	specific.InUseCount = new(int64(0))
	specific.AssuredCount = specific.Count
	hardware.GuestAccelerators = shape.accelerators("")
	return r, nil
}

func (s *Server) insertReservation(c *call) (proto.Message, error) {
	given := &computepb.Reservation{}
	if err := c.decode(given); err != nil {
		return nil, err
	}
	p := c.project
	r, err := s.newReservation(p, c.zone, given)
	if err != nil {
		return nil, err
	}
	return s.change(c, "insert", r.path(), nil, func() error {
		if p.reservations[r.path()] != nil {
			return alreadyExists(r.path())
		}
		// Running VMs that move in bring their quota with them.
		before := s.usage(p)
		p.reservations[r.path()] = r
		s.fillReservations()
		charge := s.usage(p)
		charge.add(before, -1)
		err := s.checkQuota(p, before, charge)
		if err != nil {
			s.removeReservation(r)
		}
		return err
	})
}

func (s *Server) removeReservation(r *reservation) {
	delete(r.project.reservations, r.path())
	for vm := range s.allInstances() {
		if vm.reservation == r {
			vm.consume(nil)
		}
	}
	s.fillReservations()
}

func (s *Server) deleteReservation(c *call) (proto.Message, error) {
	r, err := find(c.project.reservations, c.resource())
	if err != nil {
		return nil, err
	}
	for vm := range s.allInstances() {
		if vm.reservation == r && r.GetSpecificReservationRequired() {
			return nil, inUse("reservation", r.path(), vm.path())
		}
	}
	return s.change(c, "delete", r.path(), nil, func() error {
		s.removeReservation(r)
		return nil
	})
}

func (s *Server) getReservation(c *call) (proto.Message, error) {
	return find(c.project.reservations, c.resource())
}

func (s *Server) listReservations(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.reservations, (*reservation).wire)
	return &computepb.ReservationList{Kind: new("compute#reservationList"), Items: items, NextPageToken: next}, err
}

func (s *Server) aggregateReservations(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.reservations, (*reservation).wire)
	scopes := byScope(items, func(items []*computepb.Reservation, w *computepb.Warning) *computepb.ReservationsScopedList {
		return &computepb.ReservationsScopedList{Reservations: items, Warning: w}
	})
	return &computepb.ReservationAggregatedList{Kind: new("compute#reservationAggregatedList"), Items: scopes, NextPageToken: next}, err
}
