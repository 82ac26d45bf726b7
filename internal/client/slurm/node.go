package slurm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/hostlist"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

type node struct {
	model.Node
	partitions                  []string
	isReserved, isInMaintenance bool // Only clusterWithReservations sets these.
}

func namesOf(nodes []*node) string {
	return hostlist.Fold(mapped(nodes, func(n *node) string { return n.Name }))
}

func (n *node) matches(selector map[string]string) bool {
	for key, value := range selector {
		if own, has := n.Labels[key]; !has || own != value {
			return false
		}
	}
	return true
}

func (n *node) cpus() int64      { return max(1, n.CPUMilli/1000) }
func (n *node) allocated() int64 { return min(n.cpus(), wholeCPUs(n.Used.CPUMilli)) }

func (n *node) isDown() bool {
	return n.Down || n.State == model.NodeLost || n.State == model.NodeStopped
}

func (n *node) isDrained() bool {
	return !n.Down && (n.State == model.NodeDrained || n.State == model.NodeDraining || n.DrainedBy != "")
}

func (n *node) isSilent() bool {
	return n.State == model.NodeNotResponding || n.State == model.NodeLost || n.State == model.NodeStopped
}

func (n *node) isCompleting() bool { return n.Stopping > 0 }

// isPlanned reports whether the node has idle CPUs that are held for a waiting job.
func (n *node) isPlanned() bool {
	return n.PlannedFor != nil && n.State == model.NodeReady && n.allocated() < n.cpus()
}

// baseState is the node's state without flags, and that state's number in Slurm, by which sinfo sorts.
func (n *node) baseState() (string, int) {
	switch {
	case n.isDown():
		return "DOWN", 1
	case n.Tasks == 0:
		return "IDLE", 2
	case n.allocated() == n.cpus():
		return "ALLOCATED", 3
	}
	return "MIXED", 5
}

// completeState is the base state with its flags, as in IDLE+DRAIN.
func (n *node) completeState() string {
	state, _ := n.baseState()
	if n.isCompleting() {
		state += "+COMPLETING"
	}
	if n.isDrained() {
		state += "+DRAIN"
	}
	if n.isInMaintenance {
		state += "+MAINTENANCE"
	}
	if n.isReserved {
		state += "+RESERVED"
	}
	if n.isSilent() {
		state += "+NOT_RESPONDING"
	}
	if n.isPlanned() {
		state += "+PLANNED"
	}
	return state
}

// stateOrder sorts by the flags first, and then by the base state.
func (n *node) stateOrder() float64 {
	_, order := n.baseState()
	if n.isDrained() {
		order += 0x200
	}
	if n.isCompleting() {
		order += 0x400
	}
	if n.isSilent() {
		order += 0x800
	}
	if n.isPlanned() {
		order += 0x1000
	}
	if n.isReserved {
		order += 0x20
	}
	if n.isInMaintenance {
		order += 0x8000
	}
	return float64(order)
}

var shortNodeStates = map[string]string{"allocated": "alloc", "mixed": "mix", "completing": "comp", "draining": "drng", "drained": "drain", "planned": "plnd", "reserved": "resv"}

func (n *node) plainState() string {
	switch state, _ := n.baseState(); {
	case n.isDrained() && n.Tasks > 0:
		return "draining"
	case n.isDrained():
		return "drained"
	case n.isCompleting() && !n.isDown():
		return "completing"
	case n.isInMaintenance && state == "IDLE":
		return "maint"
	case n.isReserved && state == "IDLE":
		return "reserved"
	case n.isPlanned() && n.Tasks == 0:
		return "planned"
	default:
		return strings.ToLower(state)
	}
}

// mark follows the state: a star if the node does not respond, a dollar if it is in maintenance and
// its state does not say so, and a hyphen if it is planned while some tasks run.
func (n *node) mark() string {
	switch {
	case n.isSilent():
		return "*"
	case n.isInMaintenance && n.plainState() != "maint":
		return "$"
	case n.isPlanned() && n.Tasks > 0:
		return "-"
	}
	return ""
}

// nodeComment says which waiting job the node is held for, if any.
func (s *session) nodeComment(n *node) string {
	if n.PlannedFor == nil {
		return ""
	}
	text := "held for a waiting job of another project"
	if n.PlannedFor.Number != 0 {
		text = fmt.Sprint("held for the waiting job ", n.PlannedFor.Number)
	}
	if start := n.PlannedFor.StartTime; !start.IsZero() {
		text += ", planned to start by " + s.clock.or(start, unknown)
	}
	return text
}

// reason says why the node is out of use, and which of its devices are unhealthy.
func (n *node) reason() string {
	var parts []string
	if n.State != model.NodeReady && n.Reason != "" {
		parts = append(parts, n.Reason)
	}
	for _, d := range n.Devices {
		if !d.Usable() {
			parts = append(parts, strings.TrimSpace(fmt.Sprint(d.ID, " is unhealthy: ", d.Code, " ", d.Message)))
		}
	}
	return strings.Join(parts, "; ")
}

func (n *node) reasonTime() (since time.Time) {
	if n.State != model.NodeReady {
		return n.Since
	}
	for _, d := range n.Devices {
		if !d.Usable() && d.FaultTime.After(since) {
			since = d.FaultTime
		}
	}
	return since
}

func (n *node) reasonUser() string {
	if n.reason() == "" {
		return ""
	}
	return cmp.Or(n.DrainedBy, slurmspec.ClusterName)
}

// features are the labels. One whose value is empty or "true" goes by its key alone.
func (n *node) features() string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(key+"="+n.Labels[key], "=true"), "="))
	}
	return strings.Join(all, ",")
}

func (n *node) deviceCounts() map[string]int64 {
	counts := map[string]int64{}
	for _, d := range n.Devices {
		counts[d.Resource]++
	}
	return counts
}

func (n *node) gres() string {
	return strings.Join(mapped(gresList(n.deviceCounts()), gres.String), ",")
}

func (n *node) gresUsed() string {
	counts := n.deviceCounts()
	for resource := range counts {
		counts[resource] = n.Used.Devices[resource]
	}
	return strings.Join(mapped(gresList(counts), gres.String), ",")
}

func (n *node) tres() string {
	return fmt.Sprint("cpu=", n.cpus(), ",mem=", mebibytes(n.MemoryMiB), ",billing=", n.cpus(), deviceTres(n.deviceCounts()))
}

func (n *node) tresUsed() string {
	if n.Tasks == 0 {
		return ""
	}
	return fmt.Sprint("cpu=", n.allocated(), ",mem=", mebibytes(n.Used.MemoryMiB), deviceTres(n.Used.Devices))
}
