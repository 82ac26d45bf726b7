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
	"github.com/candor-batch/candor/openapi/client"
)

// maxHosts bounds the names that one host list may stand for.
const maxHosts = 1 << 20

type cluster struct {
	nodes      []*node
	partitions []*partition
}

type partition struct {
	model.Queue
	position int
	nodes    []*node
}

type node struct {
	model.Node
	partitions []string
}

func (s *session) queues() ([]model.QueueStatus, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	all, err := client.Decode[struct{ Queues []model.QueueStatus }](s.api.ListQueues(s.ctx, &client.ListQueuesParams{Hidden: new(true)}))
	if err != nil {
		return nil, s.loadFailure("partitions", err)
	}
	return all.Queues, nil
}

// hiddenPartitions are none for an admin, as for root in Slurm, unless that is asked for.
func (s *session) hiddenPartitions(evenForAdmin bool) (hidden []string, err error) {
	queues, err := s.queues()
	for _, q := range queues {
		if q.Hidden {
			hidden = append(hidden, q.Name)
		}
	}
	if hidden == nil || evenForAdmin {
		return hidden, err
	}
	if me, err := s.caller(); err != nil || me.Role == "admin" {
		return nil, err
	}
	return hidden, nil
}

func (s *session) cluster() (*cluster, error) {
	queues, err := s.queues()
	if err != nil {
		return nil, err
	}
	all, err := client.Decode[struct{ Nodes []*node }](s.api.ListNodes(s.ctx))
	if err != nil {
		return nil, s.loadFailure("node", err)
	}
	c := &cluster{nodes: all.Nodes}
	slices.SortFunc(c.nodes, func(a, b *node) int { return hostlist.Compare(a.Name, b.Name) })
	for i, q := range queues {
		p := &partition{Queue: q.Queue, position: i}
		listed, _ := hostlist.Expand(q.Nodes, maxHosts) // the server has checked it
		slices.Sort(listed)
		for _, n := range c.nodes {
			if _, isListed := slices.BinarySearch(listed, n.Name); (isListed || listed == nil) && n.matches(q.NodeSelector) {
				p.nodes, n.partitions = append(p.nodes, n), append(n.partitions, q.Name)
			}
		}
		c.partitions = append(c.partitions, p)
	}
	return c, nil
}

func (c *cluster) node(name string) *node {
	if at, found := slices.BinarySearchFunc(c.nodes, name, func(n *node, name string) int { return hostlist.Compare(n.Name, name) }); found {
		return c.nodes[at]
	}
	return nil
}

// partition is the default one for no name.
func (c *cluster) partition(name string) *partition {
	if at := slices.IndexFunc(c.partitions, func(p *partition) bool { return p.Name == name || name == "" && p.Default }); at >= 0 {
		return c.partitions[at]
	}
	return nil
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

// baseState has its number in Slurm, by which sinfo sorts.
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

func (n *node) completeState() string {
	state, _ := n.baseState()
	for i, set := range []bool{n.isCompleting(), n.isDrained(), n.isSilent()} {
		if set {
			state += []string{"+COMPLETING", "+DRAIN", "+NOT_RESPONDING"}[i]
		}
	}
	return state
}

func (n *node) stateOrder() float64 {
	_, order := n.baseState()
	for i, set := range []bool{n.isDrained(), n.isCompleting(), n.isSilent()} {
		if set {
			order += 0x200 << i
		}
	}
	return float64(order)
}

var shortNodeStates = map[string]string{"allocated": "alloc", "mixed": "mix", "completing": "comp", "draining": "drng", "drained": "drain"}

func (n *node) plainState() string {
	switch state, _ := n.baseState(); {
	case n.isDrained() && n.Tasks > 0:
		return "draining"
	case n.isDrained():
		return "drained"
	case n.isCompleting() && !n.isDown():
		return "completing"
	default:
		return strings.ToLower(state)
	}
}

func (n *node) star() string {
	if n.isSilent() {
		return "*"
	}
	return ""
}

// reason names the devices that are bad, too.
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
	return cmp.Or(n.DrainedBy, model.ClusterName)
}

// features are the labels. One whose value is empty or "true" goes by its key alone.
func (n *node) features() string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(n.Labels)) {
		all = append(all, strings.TrimSuffix(strings.TrimSuffix(key+"="+n.Labels[key], "=true"), "="))
	}
	return strings.Join(all, ",")
}

// gres is a kind of device in Slurm's terms.
type gres struct {
	resource, name, kind string
	count                int64
}

func gresOf(resource string, count int64) gres {
	g := gres{resource: resource, name: resource[strings.LastIndexByte(resource, '/')+1:], count: count}
	if model, isGPU := strings.CutPrefix(resource, "nvidia-"); isGPU {
		g.name, g.kind = "gpu", strings.TrimPrefix(model, "tesla-")
	} else if strings.HasPrefix(g.name, "Ascend") {
		g.name, g.kind = "npu", g.name
	}
	return g
}

func (g gres) String() string {
	return strings.Replace(fmt.Sprint(g.name, ":", g.kind, ":", g.count), "::", ":", 1)
}

func gresList(counts map[string]int64) []gres {
	return mapped(slices.Sorted(maps.Keys(counts)), func(resource string) gres { return gresOf(resource, counts[resource]) })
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

func deviceTres(counts map[string]int64) (text string) {
	for _, g := range gresList(counts) {
		text += fmt.Sprint(",gres/", g.name, "=", g.count)
	}
	return text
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
