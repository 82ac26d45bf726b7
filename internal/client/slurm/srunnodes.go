package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/constraint"
	"github.com/candor-batch/candor/internal/spec/hostlist"
)

var errNodeConfiguration = errors.New("Requested node configuration is not available")

// chooseNodes applies the options that say where the step may run.
func (r *stepRun) chooseNodes() error {
	ask := &r.ask
	if err := r.readNodeRange(); err != nil {
		return err
	}
	listed, err := r.listedNodes()
	if err != nil {
		return err
	}
	if r.given["relative"] && (len(listed) > 0 || r.exclude != "") {
		return errors.New("--relative cannot be combined with --nodelist or --exclude")
	}
	if err := r.findAllowedNodes(); err != nil {
		return err
	}
	for _, name := range listed {
		node := slices.Index(r.nodes, name)
		if !slices.Contains(r.allowedNodes, node) {
			return cannotCreateStep(errNodeConfiguration)
		}
		if r.order.method == "arbitrary" {
			r.order.hosts = append(r.order.hosts, node)
		}
		if !slices.Contains(ask.Required, node) {
			ask.Required = append(ask.Required, node)
		}
	}
	if len(r.allowedNodes) < max(1, ask.MinNodes) {
		return cannotCreateStep(errNodeConfiguration)
	}
	ask.Nodes = r.allowedNodes
	switch {
	case r.given["relative"]:
		ask.Nodes = ask.Nodes[:min(cmp.Or(ask.MaxNodes, r.tasks, len(ask.Nodes)), len(ask.Nodes))]
	case len(listed) > 0 && len(ask.Required) >= ask.MinNodes:
		ask.Nodes = ask.Required
	}
	if ask.MaxNodes > 0 && len(ask.Required) > ask.MaxNodes { // The list then offers a choice.
		r.allowedNodes = ask.Required
		ask.Required = nil
	}
	return nil
}

func (r *stepRun) readNodeRange() error {
	if r.nodeRange == "" {
		// The variable is the job's own count, unless the script has lowered it.
		if count := cmp.Or(numberIn("SLURM_JOB_NUM_NODES"), numberIn("SLURM_NNODES")); count < len(r.nodes) {
			r.ask.MaxNodes = count
		}
		return nil
	}
	least, most, isRange := strings.Cut(r.nodeRange, "-")
	if !isRange {
		most = least
	}
	r.ask.MinNodes, _ = strconv.Atoi(least) // A bad count reads as 0.
	r.ask.MaxNodes, _ = strconv.Atoi(most)
	if r.ask.MinNodes < 1 || r.ask.MaxNodes < r.ask.MinNodes || r.ask.MaxNodes > maxStepNumber {
		return fmt.Errorf("%.40q is not a valid node count", r.nodeRange)
	}
	if r.ask.MinNodes > len(r.nodes) {
		return fmt.Errorf("Only allocated %d nodes asked for %d", len(r.nodes), r.ask.MinNodes)
	}
	return nil
}

// listedNodes are those that the step must use, in the order given and with any repeats.
func (r *stepRun) listedNodes() ([]string, error) {
	hostFile := os.Getenv("SLURM_HOSTFILE")
	switch {
	case r.nodeFile != "":
		return readHostFile(r.nodeFile)
	case r.nodeList == "" && hostFile != "":
		r.order = rankOrder{method: "arbitrary"}
		return readHostFile(hostFile)
	}
	return hostsOrFile(r.nodeList)
}

func (r *stepRun) findAllowedNodes() error {
	unwanted, err := hostsOrFile(r.exclude)
	if err != nil {
		return err
	}
	unfit, err := r.nodesOutsideConstraint()
	if err != nil {
		return err
	}
	for node, name := range r.nodes {
		if node >= r.relative && !slices.Contains(unwanted, name) && !slices.Contains(unfit, name) {
			r.allowedNodes = append(r.allowedNodes, node)
		}
	}
	return nil
}

// nodesOutsideConstraint asks the server for the nodes' labels.
func (r *stepRun) nodesOutsideConstraint() (names []string, _ error) {
	if r.constraint == "" {
		return nil, nil
	}
	expression, err := constraint.Parse(r.constraint)
	if err != nil {
		return nil, fmt.Errorf("Invalid feature specification: %w", err)
	}
	if len(expression.Same)+len(expression.Counts) > 0 {
		return nil, errors.New("a step's --constraint cannot have brackets or counts; name its nodes with --nodelist")
	}
	c, err := r.cluster()
	if err != nil {
		return nil, err
	}
	for _, name := range r.nodes {
		if n := c.node(name); n == nil || !expression.Each.Matches(n.Labels) {
			names = append(names, name)
		}
	}
	return names, nil
}

// hostsOrFile expands a host list. One with a slash is the path of a file.
func hostsOrFile(text string) ([]string, error) {
	if strings.Contains(text, "/") {
		return readHostFile(text)
	}
	return hostlist.Expand(text, maxHosts)
}

// readHostFile keeps the order of the hosts, and their repeats.
func readHostFile(path string) ([]string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	return hostlist.Expand(strings.Join(strings.Fields(hostComment.ReplaceAllString(text, "")), ","), maxHosts)
}
