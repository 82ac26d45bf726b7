package slurm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/openapi/client"
)

func (s *session) loadReservations() ([]model.ReservationStatus, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	all, err := client.Decode[struct{ Reservations []model.ReservationStatus }](s.api.ListReservations(s.ctx))
	if err != nil {
		return nil, s.loadFailure("reservations", err)
	}
	// Slurm forgets a reservation once it has ended.
	hasEnded := func(r model.ReservationStatus) bool {
		return !r.Active && !r.EndTime.IsZero() && r.EndTime.Before(time.Now())
	}
	return slices.DeleteFunc(all.Reservations, hasEnded), nil
}

func (c *control) showReservations(name string) error {
	reservations, err := c.loadReservations()
	if err != nil {
		return err
	}
	reservations = slices.DeleteFunc(reservations, func(r model.ReservationStatus) bool { return name != "" && r.Name != name })
	if len(reservations) == 0 && name != "" {
		return c.notFound("Reservation", name)
	}
	if len(reservations) == 0 {
		c.print("No reservations in the system")
	}
	all, err := c.cluster()
	if err != nil {
		return err
	}
	for _, r := range reservations {
		var cpus int64
		names, _ := hostlist.Expand(r.Nodes, maxHosts) // the server has checked it
		for _, n := range mapped(names, all.node) {
			if n != nil {
				cpus += n.cpus()
			}
		}
		flags, accounts := "SPEC_NODES", strings.Join(append([]string{r.Project}, r.SharedWith...), ",")
		if r.Maintenance {
			flags, accounts = "MAINT,SPEC_NODES", null
		}
		c.record(
			fmt.Sprintf("ReservationName=%s StartTime=%s EndTime=%s Duration=%s", r.Name, c.clock.or(r.StartTime, unknown), c.clock.or(r.EndTime, unknown), reservationLength(r)),
			fmt.Sprintf("Nodes=%s NodeCnt=%d CoreCnt=%d Features=%s PartitionName=(null) Flags=%s", orNull(r.Nodes), r.Size, cpus, orNull(r.MachineType), flags),
			fmt.Sprint("TRES=cpu=", cpus),
			fmt.Sprintf("Users=(null) Groups=(null) Accounts=%s Licenses=(null) State=%s BurstBuffer=(null) Watts=n/a", accounts, reservationState(r)),
			"MaxStartDelay=(null)",
		)
	}
	return nil
}

func (v *clusterView) showReservations() error {
	all, err := v.loadReservations()
	if len(all) == 0 && err == nil {
		v.print("No reservations in the system")
	}
	width := len("RESV_NAME")
	for _, r := range all {
		width = max(width, len(r.Name))
	}
	const row = "%-*s  %8s  %19s  %19s  %11s  %s"
	if len(all) > 0 && !v.noHeader {
		v.print(row, width, "RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST")
	}
	for _, r := range all {
		v.print(row, width, r.Name, reservationState(r), v.clock.or(r.StartTime, unknown), v.clock.or(r.EndTime, unknown), reservationLength(r), r.Nodes)
	}
	return err
}

// reservationState takes one without times as active, since a cloud's or an earlier server's says nothing of that.
func reservationState(r model.ReservationStatus) string {
	if r.Active || r.StartTime.IsZero() && r.EndTime.IsZero() {
		return "ACTIVE"
	}
	return "INACTIVE"
}

func reservationLength(r model.ReservationStatus) string {
	if r.StartTime.IsZero() || r.EndTime.IsZero() {
		return unlimited
	}
	return fullSpan(r.EndTime.Sub(r.StartTime))
}

// clusterWithReservations is the cluster, with each node marked by the reservations that it is in now.
func (s *session) clusterWithReservations() (*cluster, error) {
	c, err := s.cluster()
	if err != nil {
		return nil, err
	}
	reservations, err := s.loadReservations()
	for _, r := range reservations {
		names, _ := hostlist.Expand(r.Nodes, maxHosts) // The server has checked it.
		for _, n := range mapped(names, c.node) {
			if n != nil && r.Active {
				n.isReserved = true
				n.isInMaintenance = n.isInMaintenance || r.Maintenance
			}
		}
	}
	return c, err
}
