package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/shared/step"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// rankOrder is how the copies are numbered over the step's nodes.
type rankOrder struct {
	method    string // block, cyclic, plane or arbitrary; empty by default
	planeSize int
	hosts     []int // for arbitrary, the node of each rank
}

// stepDistributionForm ends with the orders within a node, which matter only for binding to cores.
var stepDistributionForm = lazyregexp.New(`^(\*|block|cyclic|arbitrary|plane|)(?:=(\d{1,7}))?(?::(?:\*|block|cyclic|fcyclic)){0,2}(?:(?:^|,)(pack|nopack))?$`)

func (r *stepRun) readDistribution() error {
	parts := stepDistributionForm.FindStringSubmatch(strings.ToLower(r.distribution))
	if parts == nil {
		return errors.New("Invalid --distribution specification")
	}
	r.order.method = strings.Trim(parts[1], "*")
	r.order.planeSize, _ = strconv.Atoi(cmp.Or(parts[2], os.Getenv("SLURM_DIST_PLANESIZE"))) // A bad size reads as 0.
	r.ask.Pack = parts[3] == "pack"
	if r.order.method == "plane" && r.order.planeSize < 1 {
		return errors.New("--distribution=plane needs a size, as in plane=2")
	}
	return nil
}

// layOutHosts asks for the copies on each node that an arbitrary order calls for.
func (r *stepRun) layOutHosts() error {
	if r.order.hosts == nil {
		return nil
	}
	if len(r.order.hosts) < r.ask.Tasks {
		return fmt.Errorf("an arbitrary distribution needs a host for each of the %d tasks, and %d are listed", r.ask.Tasks, len(r.order.hosts))
	}
	r.order.hosts = r.order.hosts[:r.ask.Tasks]
	r.ask.Layout = make([]int, len(r.nodes))
	for _, node := range r.order.hosts {
		r.ask.Layout[node]++
	}
	r.ask.Required = slices.DeleteFunc(slices.Clone(r.ask.Required), func(node int) bool { return r.ask.Layout[node] == 0 })
	r.ask.TasksPerNode = 0
	return nil
}

// stepNode is one of the nodes that a step runs on.
type stepNode struct {
	step.Share
	name  string
	index int // among the job's nodes
	id    int // among the step's
	ranks []int

	conn       *step.Conn
	inputTaken chan struct{} // is closed once its copies have ended
}

// place numbers the copies over the nodes that were granted.
func (r *stepRun) place(grant *step.Grant) {
	r.id = grant.Step
	byIndex := map[int]*stepNode{}
	for index, share := range grant.Shares {
		if share.Tasks > 0 {
			share.Devices = r.withUnheld(share.Devices, index)
			byIndex[index] = &stepNode{Share: share, name: r.nodes[index], index: index, id: len(r.stepNodes)}
			byIndex[index].inputTaken = make(chan struct{}, step.InputWindow)
			r.stepNodes = append(r.stepNodes, byIndex[index])
		}
	}
	give := func(n *stepNode) {
		n.ranks = append(n.ranks, len(r.nodeOf))
		r.nodeOf = append(r.nodeOf, n)
	}
	for _, index := range r.order.hosts {
		give(byIndex[index])
	}
	turn := r.ask.Tasks // how many ranks a node gets at a time
	switch r.order.method {
	case "cyclic":
		turn = 1
	case "plane":
		turn = r.order.planeSize
	}
	for len(r.nodeOf) < r.ask.Tasks {
		for _, n := range r.stepNodes {
			for range min(turn, n.Tasks-len(n.ranks)) {
				give(n)
			}
		}
	}
}

// distributionName is the value of SLURM_DISTRIBUTION.
func (r *stepRun) distributionName() string {
	switch {
	case r.order.method == "plane" || r.order.method == "arbitrary":
		return r.order.method
	case r.distribution != "":
		return strings.ToLower(r.distribution)
	case r.ask.Tasks <= len(r.stepNodes):
		return "cyclic"
	}
	return "block"
}
