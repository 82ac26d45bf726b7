package sched

import (
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/constraint"
)

// Rule is one of the things that choose a job's nodes.
type Rule struct {
	Kind  RuleKind
	Queue string // set if it is the queue's rule, not the job's
	// For a selector these are a label. Without one, the rule is excludeNodes or the queue's nodes.
	// For a constraint, Value is the part of it that is meant.
	Key, Value string
}

// RuleKind says which of a job's fields a rule comes from.
type RuleKind int

// The kinds of rule.
const (
	BySelector RuleKind = iota
	ByNodes
	ByRequiredNodes
	ByConstraint
)

// fix is the change that does away with the rule.
func (r Rule) fix() Fix {
	switch {
	case r.Queue != "":
		return Fix{Kind: DropQueueRule, Name: r.Queue, Key: r.Key}
	case r.Kind == ByNodes:
		return Fix{Kind: DropNodes}
	case r.Kind == ByRequiredNodes:
		return Fix{Kind: DropRequiredNodes}
	case r.Kind == ByConstraint:
		return Fix{Kind: DropConstraint}
	}
	return Fix{Kind: DropSelector, Key: r.Key}
}

// nodeSet is the nodes that meet a rule.
type nodeSet struct {
	Rule
	has []bool // by node
}

func newNodeSet(rule Rule, nodes []*Node, meets func(*Node) bool) nodeSet {
	set := nodeSet{rule, make([]bool, len(nodes))}
	for i, n := range nodes {
		set.has[i] = meets(n)
	}
	return set
}

func isListed(sorted []string, n *Node) bool {
	_, found := slices.BinarySearch(sorted, n.Name)
	return found
}

// readConstraints divides a job's constraint and its required nodes into the rules for each node, and
// those for a gang's nodes together. A task that starts by itself must meet all of them alone.
func readConstraints(d *model.Demand, nodes []*Node) (filters []nodeSet, m makeup) {
	if len(d.RequiredNodes) > 0 {
		required := newNodeSet(Rule{Kind: ByRequiredNodes}, nodes, func(n *Node) bool { return isListed(d.RequiredNodes, n) })
		m.quorums = append(m.quorums, quorum{required, len(d.RequiredNodes)})
	}
	if d.Constraint != "" {
		matching := func(term constraint.Term) nodeSet {
			return newNodeSet(Rule{Kind: ByConstraint, Value: term.String()}, nodes, func(n *Node) bool { return term.Matches(n.Info.Labels) })
		}
		expression, _ := constraint.Parse(d.Constraint) // It was checked at submission.
		filters = append(filters, matching(expression.Each))
		for _, term := range expression.Same {
			m.choices = append(m.choices, matching(term))
		}
		for _, count := range expression.Counts {
			m.quorums = append(m.quorums, quorum{matching(count.Term), count.Nodes})
		}
	}
	if d.Gang <= 1 {
		for _, q := range m.quorums {
			filters = append(filters, q.nodeSet)
		}
		m.quorums = nil
	}
	return filters, m
}

// unmetRules lists the rules that a node fails. It may stop once it has enough.
func (f *fit) unmetRules(d *model.Demand, q *queue, n *Node, enough int) (unmet []Rule) {
	check := func(queue string, selector map[string]string) {
		for key, value := range selector {
			if has, labelled := n.Info.Labels[key]; len(unmet) < enough && (!labelled || has != value) {
				unmet = append(unmet, Rule{Queue: queue, Key: key, Value: value})
			}
		}
	}
	check("", d.NodeSelector)
	check(q.Name, q.NodeSelector)
	if isListed(d.ExcludeNodes, n) {
		unmet = append(unmet, Rule{})
	}
	if len(d.Nodes) > 0 && !isListed(d.Nodes, n) {
		unmet = append(unmet, Rule{Kind: ByNodes})
	}
	if q.nodes != nil && !q.nodes[n.Name] {
		unmet = append(unmet, Rule{Queue: q.Name})
	}
	for _, filter := range f.filters {
		if !filter.has[n.index] {
			unmet = append(unmet, filter.Rule)
		}
	}
	return unmet
}
