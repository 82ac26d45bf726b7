package state

import (
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
)

// followLoweredCaps brings priorities down with the caps of their queues. One that was above
// its cap before is an admin's choice, and stays.
func (m *Machine) followLoweredCaps(before *model.ClusterConfig) {
	for _, j := range valuesByKey(m.jobs) {
		if oldCap, _ := trust.PriorityCap(j.demand(), before); j.demand().Priority <= oldCap {
			m.capPriority(j)
		}
	}
}

// capPriority holds a non-admin's job to the caps as they are now.
func (m *Machine) capPriority(j *job) {
	d := *j.demand()
	if !d.Confined || !j.State.Active() {
		return
	}
	if note := trust.CapPriority(&d, m.config); note != "" {
		m.changeDemand(j, d, note)
	}
}
