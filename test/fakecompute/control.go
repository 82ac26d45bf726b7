package fakecompute

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// VM is an instance as a test sees it.
type VM struct {
	Project     string            `json:"project"`
	Zone        string            `json:"zone"`
	Name        string            `json:"name"`
	Status      string            `json:"status"`
	MachineType string            `json:"machineType"`
	Image       string            `json:"image"`
	Reservation string            `json:"reservation,omitempty"` // the name of the reservation that it uses
	Labels      map[string]string `json:"labels,omitempty"`
	Boots       int               `json:"boots"`
	// Resource is a copy of what instances.get would answer.
	Resource *computepb.Instance `json:"-"`
}

// Stats count what has happened since the start, or since ResetCounts.
type Stats struct {
	// Created is the number of VMs that became RUNNING, not counting those given in the World.
	Created int `json:"created"`
	// QuotaRefusals is the number of inserts that a quota refused or cut short.
	QuotaRefusals int `json:"quotaRefusals"`
	// InjectedErrors is the number of errors that faults have caused.
	InjectedErrors int `json:"strikes"`
}

// VMs lists the instances, by name, of each project that a request or the world
// has named.
func (s *Server) VMs() []VM {
	s.mu.Lock()
	defer s.mu.Unlock()
	vms := []VM{}
	for vm := range s.allInstances() {
		seen := VM{
			Project: vm.project.id, Zone: vm.zone, Name: vm.GetName(), Status: vm.GetStatus(), MachineType: vm.shape.machine.name,
			Image: vm.image, Labels: maps.Clone(vm.Labels), Resource: proto.CloneOf(vm.Instance),
		}
		if vm.reservation != nil {
			seen.Reservation = vm.reservation.GetName()
		}
		if vm.machine != nil {
			seen.Boots = vm.machine.Boots()
		}
		vms = append(vms, seen)
	}
	slices.SortFunc(vms, func(a, b VM) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Zone, b.Zone))
	})
	return vms
}

// Calls counts requests, refused ones too, by Google's name for the method:
// "instances.bulkInsert", "zoneOperations.get", "quotaInfos.get".
func (s *Server) Calls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.calls)
}

// Stats returns the counts of VMs created, quota refusals and injected errors.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// ResetCounts sets Calls and Stats back to zero.
func (s *Server) ResetCounts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.calls)
	s.stats = Stats{}
}

// SetQuotas changes these limits and leaves the others.
func (s *Server) SetQuotas(quotas ...Quota) error {
	if err := (World{Quotas: quotas}).check(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := slices.DeleteFunc(slices.Clone(s.world.Quotas), func(old Quota) bool {
		return slices.ContainsFunc(quotas, func(q Quota) bool {
			return q.Project == old.Project && q.Region == old.Region && q.Metric == old.Metric
		})
	})
	s.world.Quotas = slices.Concat(kept, quotas)
	return nil
}

// SetFaults replaces all faults. A VM that is running keeps those it began with.
func (s *Server) SetFaults(faults ...Fault) error {
	if err := (World{Faults: faults}).check(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arm(faults)
	return nil
}

// Serial returns the output of the VM's serial port, even after the VM has stopped.
func (s *Server) Serial(name string) (text string, err error) {
	read := func(vm *instance, _ bool) error {
		text, _, _ = vm.serial.read(0)
		return nil
	}
	err = s.onVM(name, read, false)
	return text, err
}

// Preempt takes a VM away as Google does a Spot VM: it is TERMINATED, or deleted
// if its instanceTerminationAction says so. With graceful, its services get
// SIGTERM first, as they mostly do on Google; without, the power is cut.
func (s *Server) Preempt(name string, graceful bool) error { return s.onVM(name, s.preempt, graceful) }

// Reboot starts a VM again on the same disks.
func (s *Server) Reboot(name string, graceful bool) error { return s.onVM(name, s.reboot, graceful) }

// Recreate replaces a VM by one with the same name, a new id and new disks.
func (s *Server) Recreate(name string, graceful bool) error {
	return s.onVM(name, s.recreate, graceful)
}

// Remove deletes a VM behind its owner's back.
func (s *Server) Remove(name string) error { return s.onVM(name, s.remove, false) }

func (s *Server) remove(vm *instance, graceful bool) error {
	vm.Status = new("STOPPING")
	await(s, s.powerOff(vm, graceful))
	s.erase(vm)
	return nil
}

// onVM applies an event to the one VM that has this name or path.
func (s *Server) onVM(name string, happen event, graceful bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var named []*instance
	for vm := range s.allInstances() {
		if vm.GetName() == name || vm.path() == name {
			named = append(named, vm)
		}
	}
	switch len(named) {
	case 0:
		return notFound(name)
	case 1:
		return happen(named[0], graceful)
	}
	return fmt.Errorf("%d VMs are named %s: give a path such as %s", len(named), name, named[0].path())
}
