package state

import (
	"slices"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// hosts numbers the nodes of one job, or of one of its gangs: BATCH_NODE_INDEX. A node keeps its index
// while it has tasks of the job; after that, another node may take it over.
type hosts struct {
	list  []agentproto.Host // Orders share this list, so an entry is never overwritten.
	tasks []int             // This counts the job's tasks on each host.
	index map[string]int
	total int // This counts the tasks on all hosts.
}

// hostsOf returns the hosts that a task shares with others.
func (j *job) hostsOf(task int) *hosts {
	gang := j.gangOf(task)
	if j.hosts == nil {
		j.hosts = map[int]*hosts{}
	}
	if j.hosts[gang] == nil {
		j.hosts[gang] = &hosts{}
	}
	return j.hosts[gang]
}

func (j *job) leaveHost(a *attempt) {
	h := j.hostsOf(a.Task)
	h.tasks[a.NodeIndex]--
	h.total--
	if h.total == 0 {
		delete(j.hosts, j.gangOf(a.Task))
	}
}

// add counts a new task on a node, and returns the node's index.
func (h *hosts) add(n *node) int {
	at, known := h.index[n.Name]
	if !known {
		at = slices.Index(h.tasks, 0)
	}
	if at < 0 {
		at = len(h.list)
	}
	h.restore(n, at)
	return at
}

// restore counts a task on a node whose index is known.
func (h *hosts) restore(n *node, at int) {
	if h.index == nil {
		h.index = map[string]int{}
	}
	host := agentproto.Host{Name: n.Name, Address: n.Info.Address}
	for len(h.list) <= at {
		h.list = append(h.list, host)
		h.tasks = append(h.tasks, 0)
	}
	if old := h.list[at]; old != host {
		if h.index[old.Name] == at {
			delete(h.index, old.Name)
		}
		h.list = slices.Clone(h.list)
		h.list[at] = host
	}
	h.index[n.Name] = at
	h.tasks[at]++
	h.total++
}
