// Package constraint reads expressions over the labels of nodes, such as "(a100|h100)&ib".
// It does no I/O, and is internal to Candor.
package constraint

import "strings"

// Expression is what a job asks of its nodes' labels. The zero value asks nothing.
type Expression struct {
	// Each must hold for every node of the job. It includes that the node matches one of Same.
	Each Term
	// Same is from "[a|b]". One of these terms must hold for all of the job's nodes.
	Same []Term
	// Counts are from "a*2" and "[a*2&b*1]".
	Counts []Count
}

// Count asks that at least so many of the job's nodes match a term.
type Count struct {
	Term  Term
	Nodes int
}

// Term is a condition on one node. The zero value holds for every node.
type Term struct {
	label    string // KEY=VALUE, or a value alone; empty if the term has operands instead
	operands []Term
	isChoice bool // one of the operands is enough
}

// Matches reports whether the term holds for a node with these labels.
func (t Term) Matches(labels map[string]string) bool {
	if t.label != "" {
		return hasLabel(labels, t.label)
	}
	for _, operand := range t.operands {
		if operand.Matches(labels) == t.isChoice {
			return t.isChoice
		}
	}
	return !t.isChoice
}

// hasLabel takes a word alone for the value of any label, or for the key of one that is a mere flag.
func hasLabel(labels map[string]string, word string) bool {
	if key, value, isPair := strings.Cut(word, "="); isPair {
		actual, labelled := labels[key]
		return labelled && actual == value
	}
	for key, value := range labels {
		isFlag := value == "" || value == "true"
		if value == word || isFlag && key == word {
			return true
		}
	}
	return false
}

// Labels lists the words that the term names.
func (t Term) Labels() []string {
	if t.label != "" {
		return []string{t.label}
	}
	var labels []string
	for _, operand := range t.operands {
		labels = append(labels, operand.Labels()...)
	}
	return labels
}

// String writes the term so that Parse reads it back.
func (t Term) String() string {
	if t.label != "" {
		return t.label
	}
	parts := make([]string, len(t.operands))
	for i, operand := range t.operands {
		parts[i] = operand.String()
		if operand.label == "" {
			parts[i] = "(" + parts[i] + ")"
		}
	}
	if t.isChoice {
		return strings.Join(parts, "|")
	}
	return strings.Join(parts, "&")
}

// join returns the term "t|next" or "t&next".
func (t Term) join(next Term, isChoice bool) Term {
	switch {
	case next.isZero():
		return t
	case t.isZero():
		return next
	case t.label == "" && t.isChoice == isChoice:
		return Term{operands: append(t.operands[:len(t.operands):len(t.operands)], next), isChoice: isChoice}
	}
	return Term{operands: []Term{t, next}, isChoice: isChoice}
}

func (t Term) isZero() bool { return t.label == "" && len(t.operands) == 0 }
