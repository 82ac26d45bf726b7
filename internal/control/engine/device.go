package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// A fault that passes by itself sets a device aside once it is this frequent.
const (
	repeatedFaults = 3
	faultMemory    = 24 * time.Hour
)

// codeMissing is the fault of a device that the node's probes no longer list.
const codeMissing = "MISSING"

func (n *node) device(id string) model.Device {
	if at := slices.IndexFunc(n.Devices, func(d model.Device) bool { return d.ID == id }); at >= 0 {
		return n.Devices[at]
	}
	return model.Device{}
}

// freeDevices picks the ids for one task. The scheduler has counted that there are enough.
func (n *node) freeDevices(wanted map[string]int64) (ids []string) {
	if len(wanted) == 0 {
		return nil
	}
	taken, wanted := map[string]bool{}, maps.Clone(wanted)
	for _, a := range n.attempts {
		for _, id := range a.Devices {
			taken[id] = true
		}
	}
	for _, d := range n.Devices {
		if wanted[d.Resource] > 0 && d.Usable() && !taken[d.ID] {
			wanted[d.Resource]--
			ids = append(ids, d.ID)
		}
	}
	return ids
}

// takeStatus believes what an agent says of its node.
func (t *term) takeStatus(n *node, status *agentproto.Status) {
	reports := slices.Clone(status.Devices)
	for _, d := range n.Devices {
		if !slices.ContainsFunc(status.Devices, func(r model.DeviceReport) bool { return r.ID == d.ID }) {
			if status.Probed {
				d.DeviceReport = model.DeviceReport{ID: d.ID, Resource: d.Resource, Code: codeMissing, Message: "the node no longer lists it"}
			}
			reports = append(reports, d.DeviceReport)
		}
	}
	devices := make([]model.Device, len(reports))
	for i, report := range reports {
		devices[i] = t.assess(n, n.device(report.ID), report)
	}
	n.Info, n.Devices = status.Info, devices
	t.touchNode(n)
	t.updateNode(n)
}

// assess is what a device becomes with a report. A new device's id is empty.
func (t *term) assess(n *node, was model.Device, report model.DeviceReport) model.Device {
	d := was
	if d.DeviceReport = report; report.Healthy {
		if d.SetAside {
			d.Code, d.Message = was.Code, was.Message
		} else if was.ID != "" && !was.Healthy {
			t.noteNode(n, d.ID+" is healthy again")
		}
		return d
	}
	isNew := was.ID == "" || was.Healthy
	if isNew {
		if t.now.Sub(d.FaultTime) > faultMemory {
			d.Faults = 0
		}
		d.FaultTime = t.now
		d.Faults++
	}
	d.SetAside = d.SetAside || !report.Transient || d.Faults >= repeatedFaults
	if isNew || report.Code != was.Code {
		t.noteNode(n, d.ID+" is unhealthy: "+explain.Fault(d))
	}
	for _, a := range n.attempts {
		if slices.Contains(a.Devices, d.ID) && a.Stopping == "" {
			a.stopDetail = fmt.Sprintf("device %s of node %s failed: %s", d.ID, n.Name, explain.Fault(d))
			t.stop(a, model.StopDevice)
		}
	}
	return d
}

func (t *term) clearDevice(n *node, id string) error {
	at := slices.IndexFunc(n.Devices, func(d model.Device) bool { return d.ID == id })
	if at < 0 {
		return model.NotFound.Errorf("node %s has no device %q", n.Name, id)
	}
	switch d := n.Devices[at]; {
	case !d.Healthy && d.Code == codeMissing:
		n.Devices = slices.Delete(slices.Clone(n.Devices), at, at+1)
		t.noteNode(n, id+" was forgotten")
	case !d.Healthy:
		return model.FailedPrecondition.Errorf("%s of %s still reports the fault %s; repair it first", id, n.Name, explain.Fault(d))
	case d.SetAside:
		n.Devices = slices.Clone(n.Devices)
		n.Devices[at] = model.Device{DeviceReport: model.DeviceReport{ID: id, Resource: d.Resource, Healthy: true}}
		t.noteNode(n, id+" was cleared")
	}
	return nil
}
