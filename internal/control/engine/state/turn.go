package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// turn gathers the Output. A job, attempt or node may change many times in a turn, and is
// copied into the output once, at the end.
type turn struct {
	Output
	jobs     []*job
	attempts []*attempt
	nodes    []*node
	reviewed []*job // The blockers of these may have changed.
	bytes    int

	putsOffRecords bool
}

// rowBytes is roughly what writing one row costs, apart from its text and lists.
const rowBytes = 256

// TurnBytes estimates the size of what this turn has to commit so far.
func (m *Machine) TurnBytes() int { return m.turn.bytes }

func (m *Machine) markJob(j *job) {
	if j.changed {
		return
	}
	j.changed = true
	m.turn.jobs = append(m.turn.jobs, j)
	m.turn.bytes += rowBytes * (1 + len(j.Waits))
}

// saveDemand stores a job's demand after it has been changed.
func (m *Machine) saveDemand(j *job) {
	d := j.demand()
	d.Revision++
	m.turn.Changes.Demands = append(m.turn.Changes.Demands, JobDemand{Job: j.Number, Demand: *d})
	m.turn.bytes += 4*rowBytes + len(d.Slurm)
	m.markJob(j)
}

func (m *Machine) markAttempt(a *attempt) {
	if a.changed {
		return
	}
	a.changed = true
	m.turn.attempts = append(m.turn.attempts, a)
	m.turn.bytes += rowBytes
}

func (m *Machine) markNode(n *node) {
	if n.changed {
		return
	}
	n.changed = true
	m.turn.nodes = append(m.turn.nodes, n)
	m.turn.bytes += rowBytes * (4 + len(n.Devices) + len(n.Info.Labels))
}

func (m *Machine) addEvent(j *job, kind, description string) {
	event := model.Event{Type: kind, Description: description, Time: m.now}
	m.turn.Changes.Events = append(m.turn.Changes.Events, record.JobEvent{Job: j.Number, Event: event})
	m.turn.bytes += rowBytes + len(description)
	m.markJob(j)
}

// addRepeatableEvent is for the events that a user or a cloud can cause again and again.
func (m *Machine) addRepeatableEvent(j *job, description string) {
	j.eventsRepeat = true
	m.addEvent(j, model.EventOperationalInfo, description)
}

func (m *Machine) addLog(a *attempt, seq int, chunk *model.LogChunk) {
	m.turn.Changes.Logs = append(m.turn.Changes.Logs, Log{Node: a.Node, Attempt: a.ID(), Seq: seq, Chunk: chunk})
	m.turn.bytes += rowBytes + len(chunk.Data)
}

// orders are this turn's for a node. Those for a node that is not connected go nowhere,
// because they are worked out again when it connects.
func (m *Machine) orders(n *node) *Orders {
	if n.session == 0 {
		return &Orders{}
	}
	if m.turn.Orders == nil {
		m.turn.Orders = map[SessionID]*Orders{}
	}
	if m.turn.Orders[n.session] == nil {
		m.turn.Orders[n.session] = &Orders{}
	}
	return m.turn.Orders[n.session]
}

// EndTurn returns all that has changed since its last call, and forgets the jobs that have finished.
func (m *Machine) EndTurn() Output {
	var next turn
	if m.turn.putsOffRecords {
		next.reviewed = m.turn.reviewed
	} else {
		m.recordReviewed()
	}
	changes := &m.turn.Changes
	changes.Attempts = slices.Grow(changes.Attempts, len(m.turn.attempts))
	for _, a := range m.turn.attempts {
		a.changed = false
		changes.Attempts = append(changes.Attempts, a.Attempt)
	}
	for _, j := range m.turn.jobs {
		m.openBarriers(j)
		changes.Jobs = append(changes.Jobs, m.takeChange(j))
		if j.inPool() {
			m.turn.PoolsChanged = true
		}
		if j.State.Finished() {
			delete(m.jobs, j.Number)
			delete(m.poolJobs, j.Number)
			delete(m.shareJobs, j.Number)
		}
	}
	for _, n := range m.turn.nodes {
		n.changed = false
		if isRemoved := m.nodes[n.Name] != n; !isRemoved {
			changes.Nodes = append(changes.Nodes, n.Node)
		}
		if n.inPool() {
			m.turn.PoolsChanged = true
		}
	}
	output := m.turn.Output
	m.turn = next
	return output
}

func (m *Machine) takeChange(j *job) JobChange {
	j.Version++
	j.UpdateTime = m.now
	change := JobChange{Progress: j.Progress, DroppedChanged: j.droppedChanged, ImagesChanged: j.imagesChanged, EventsRepeat: j.eventsRepeat}
	change.Waits = slices.Clone(j.Waits)
	change.Met = slices.Clone(j.Met)
	j.turnFlags = turnFlags{}
	return change
}
