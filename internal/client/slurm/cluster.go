package slurm

import (
	"fmt"
	"slices"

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
	mayGrow  bool     // it has no nodes yet, or lists some that have not joined
	listed   []string // the names in Nodes, sorted
	nodes    []*node
}

func (s *session) queues() ([]model.QueueStatus, error) {
	if err := s.connect(); err != nil {
		return nil, err
	}
	queues, err := s.readQueues()
	if err != nil {
		return nil, s.loadFailure("partitions", err)
	}
	return queues, nil
}

func (s *session) readQueues() ([]model.QueueStatus, error) {
	all, err := client.Decode[struct{ Queues []model.QueueStatus }](s.api.ListQueues(s.ctx, &client.ListQueuesParams{Hidden: new(true)}))
	return all.Queues, err
}

// hiddenPartitions lists the partitions to leave out. An admin sees all, as root does in Slurm, unless evenForAdmin is set.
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

// cluster is readCluster with a failure worded as Slurm does.
func (s *session) cluster() (*cluster, error) {
	queues, err := s.queues()
	if err != nil {
		return nil, err
	}
	c, err := s.clusterOf(queues)
	if err != nil {
		return nil, s.loadFailure("node", err)
	}
	return c, nil
}

func (s *session) readCluster() (*cluster, error) {
	queues, err := s.readQueues()
	if err != nil {
		return nil, err
	}
	return s.clusterOf(queues)
}

func (s *session) clusterOf(queues []model.QueueStatus) (*cluster, error) {
	all, err := client.Decode[struct{ Nodes []*node }](s.api.ListNodes(s.ctx))
	if err != nil {
		return nil, err
	}
	c := &cluster{nodes: all.Nodes}
	slices.SortFunc(c.nodes, func(a, b *node) int { return hostlist.Compare(a.Name, b.Name) })
	for i, q := range queues {
		p := &partition{Queue: q.Queue, position: i}
		p.listed, _ = hostlist.Expand(q.Nodes, maxHosts) // the server has checked it
		slices.Sort(p.listed)
		for _, n := range c.nodes {
			if (p.listed == nil || has(p.listed, n.Name)) && n.matches(q.NodeSelector) {
				p.nodes = append(p.nodes, n)
				n.partitions = append(n.partitions, q.Name)
			}
		}
		p.mayGrow = len(p.nodes) == 0 || slices.ContainsFunc(p.listed, func(name string) bool { return c.node(name) == nil })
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

// knows reports whether a node has joined, or whether a partition expects it.
func (c *cluster) knows(name string) bool {
	return c.node(name) != nil || slices.ContainsFunc(c.partitions, func(p *partition) bool { return has(p.listed, name) })
}

// partition finds a partition by its name, or the default one if the name is empty.
func (c *cluster) partition(name string) *partition {
	if at := slices.IndexFunc(c.partitions, func(p *partition) bool { return p.Name == name || name == "" && p.Default }); at >= 0 {
		return c.partitions[at]
	}
	return nil
}

// knownNodes expands a host list, and checks that the cluster has each node.
func (s *session) knownNodes(nodes string) ([]string, error) {
	names, err := hostlist.Expand(nodes, maxHosts)
	if names == nil {
		return nil, err
	}
	c, err := s.cluster()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if c.node(name) == nil {
			return nil, fmt.Errorf("Invalid node name %s", name)
		}
	}
	return names, nil
}
