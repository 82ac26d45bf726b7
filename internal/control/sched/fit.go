package sched

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// flaws is a set of reasons for which a node does not take a task. The lower a bit, the
// easier the flaw is to fix.
type flaws uint16

const (
	busy   flaws = 1 << iota
	closed       // by a reservation that will end, or until the one that the job names begins
	paused
	faultyDevice
	unavailable
	offTopology
	reserved
	unselected
	featureless
	allFlaws = featureless<<1 - 1
	outOfUse = paused | faultyDevice | unavailable
)

// fit says which nodes suit a shape of job, whether or not they are busy.
type fit struct {
	need    need
	flaws   []flaws   // by node: the flaws that depend on the shape alone
	nodes   []int     // the nodes that have no flaw and are large enough
	domain  []int     // by node: an index of domains
	domains []string  // the values of the topology key; the first stands for none
	filters []nodeSet // the rules, besides selectors and lists, that each node must meet
	makeup  makeup

	least    model.Resources // what a task holds at least, on whichever node
	isUneven bool            // it holds more on some
}

// maxCachedFits bounds the memory of a cluster whose jobs all differ.
const maxCachedFits = 1024

func (c *Cluster) fit(j *Job) *fit {
	l := c.layout()
	if f := l.fits[j.shape]; f != nil {
		return f
	}
	d, q := &j.Demand, c.config.queue(j)
	f := &fit{need: l.need(d.PerTask), flaws: make([]flaws, len(l.nodes)), domains: []string{""}, least: d.PerTask}
	f.filters, f.makeup = readConstraints(d, l.nodes)
	if d.TopologyKey != "" {
		f.divide(l.nodes, d.TopologyKey)
	}
	for i, n := range l.nodes {
		if n.Paused {
			f.flaws[i] |= paused
		} else if n.State != model.NodeReady {
			f.flaws[i] |= unavailable
		}
		if len(lacking(d, n)) > 0 {
			f.flaws[i] |= featureless
		}
		if len(f.unmetRules(d, q, n, 1)) > 0 {
			f.flaws[i] |= unselected
		}
		if f.flaws[i] == 0 && f.need.slots(l.usable.row(i)) > 0 {
			f.nodes = append(f.nodes, i)
		}
	}
	if d.TakesWholeNodes() {
		f.measureWholeNodes(j, l)
	}
	if len(l.fits) == maxCachedFits {
		clear(l.fits)
	}
	l.fits[j.shape] = f
	return f
}

// divide groups the nodes by a label. Those without it are in no domain.
func (f *fit) divide(nodes []*Node, key string) {
	f.domain = make([]int, len(nodes))
	index := map[string]int{}
	for i, n := range nodes {
		value, labelled := n.Info.Labels[key]
		if !labelled {
			f.flaws[i] |= offTopology
			continue
		}
		if index[value] == 0 {
			index[value] = len(f.domains)
			f.domains = append(f.domains, value)
		}
		f.domain[i] = index[value]
	}
}

func (f *fit) domainOf(node int) int {
	if f.domain == nil {
		return 0
	}
	return f.domain[node]
}

func (f *fit) has(node int) bool {
	_, found := slices.BinarySearch(f.nodes, node)
	return found
}

func lacking(d *model.Demand, n *Node) (missing []model.Feature) {
	for _, feature := range d.Features {
		if !n.Info.Has(feature) {
			missing = append(missing, feature)
		}
	}
	return missing
}
