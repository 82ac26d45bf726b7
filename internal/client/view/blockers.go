package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// otherBlockers adds what the summary has not said. It shortens each kind by itself, and those
// that will not clear by waiting are a kind of their own.
func (p *whyPage) otherBlockers() {
	type kind struct {
		code         client.BlockerCode
		resource     string
		waitingHelps bool
	}
	kindOf := func(b client.Blocker) kind { return kind{b.Code, b.Resource, b.WaitingHelps} }
	totals := map[kind]int{}
	for _, b := range p.why.Blockers {
		totals[kindOf(b)]++
	}
	isShown := map[kind]bool{}
	blockers := slices.Clone(p.why.Blockers)
	if at := slices.IndexFunc(blockers, func(b client.Blocker) bool { return b.InSummary }); at > 0 {
		blockers = slices.Concat(blockers[at:at+1], blockers[:at], blockers[at+1:])
	}
	p.why.Blockers = nil // From here on it has those that are shown.
	for _, b := range blockers {
		k := kindOf(b)
		if isShown[k] && totals[k] > p.alike { // If not all fit, one example is enough.
			p.left.blockers++
			continue
		}
		isShown[k] = true
		p.why.Blockers = append(p.why.Blockers, b)
		p.also(b)
	}
}

// also adds a blocker with its root cause on one line, and then its other causes.
func (p *whyPage) also(b client.Blocker) {
	text := b.Message
	var others []client.Blocker
	separator := ", because "
	for link := b; ; separator = ": " {
		p.said[link.Message] = true
		at := slices.IndexFunc(link.Causes, func(c client.Blocker) bool { return !c.Optional && c.WaitingHelps == link.WaitingHelps })
		if at < 0 {
			others = append(others, link.Causes...)
			break
		}
		others = slices.Concat(others, link.Causes[:at], link.Causes[at+1:])
		link = link.Causes[at]
		text += separator + link.Message
	}
	if !b.InSummary {
		p.prose(0, "Also: "+sentence(text))
	}
	for _, cause := range first(others, p.causes, &p.left.causes) {
		p.also(cause)
	}
}

func (p *whyPage) blockerTree(depth int, blockers []client.Blocker) {
	for _, b := range blockers {
		p.prose(depth, b.Message+" ["+strings.Join(facts(b), "; ")+"]")
		isFixOfCause := slices.ContainsFunc(b.Causes, func(c client.Blocker) bool { return c.Fix == b.Fix })
		if b.Fix != "" && !isFixOfCause && !p.isInRemedy(b.Fix) {
			p.verbatim(depth+1, "fix: "+b.Fix)
		}
		p.blockerTree(depth+1, b.Causes)
	}
}

func facts(b client.Blocker) []string {
	list := []string{string(b.Code)}
	if b.Needed != nil && b.Available != nil {
		list = append(list, "needs "+amount(b.Resource, *b.Needed)+", "+amount(b.Resource, *b.Available)+" available")
	}
	if b.Nodes > 0 {
		list = append(list, "rules out "+count(b.Nodes, "node"))
	}
	if b.WaitingHelps {
		list = append(list, "waiting helps")
	}
	if b.ClearedBy != client.ActorTime && b.ClearedBy != "" {
		list = append(list, "the "+strings.ToLower(string(b.ClearedBy))+" can clear it")
	}
	return list
}

func (p *whyPage) waitingHelps() bool {
	return !slices.ContainsFunc(p.why.Blockers, func(b client.Blocker) bool { return !b.WaitingHelps })
}

// estimate is left out where the summary has said as much.
func (p *whyPage) estimate(now time.Time) {
	e := p.why.Estimate
	isNamedInSummary := func(b client.Blocker) bool {
		return b.Code == client.BlockerCodeBeginTime || b.Code == client.BlockerCodeDependency
	}
	waitsForMore := slices.ContainsFunc(p.why.Blockers, func(b client.Blocker) bool { return !isNamedInSummary(b) })
	switch {
	case e == nil || !p.isFull && (!p.waitingHelps() || !waitsForMore):
	case e.StartTime.IsZero():
		p.prose(0, e.Message)
	default:
		p.prose(0, fmt.Sprintf("Start: about %s, in %s. %s", stamp(e.StartTime, now), span(e.StartTime.Sub(now).Round(time.Second)), e.Message))
	}
}

// waitWords say what a job waited for, by the code of the blocker.
var waitWords = map[client.BlockerCode]string{
	client.BlockerCodeInsufficientResources:    "for free room",
	client.BlockerCodeNeverFits:                "for a node that can take it",
	client.BlockerCodeGangUnschedulable:        "for room for all of its tasks at once",
	client.BlockerCodeNodeSelectorMismatch:     "for a node that it may use",
	client.BlockerCodeTopologyUnsatisfied:      "for nodes with one value of its topologyKey",
	client.BlockerCodeNodeUnavailable:          "for an unavailable node",
	client.BlockerCodeDeviceUnhealthy:          "for a faulty device",
	client.BlockerCodeQueueLimit:               "at its queue's limit",
	client.BlockerCodeQueueClosed:              "for its queue to open",
	client.BlockerCodeQuotaExceeded:            "for quota",
	client.BlockerCodeReservationUnavailable:   "for a reservation",
	client.BlockerCodePriority:                 "behind other jobs",
	client.BlockerCodeDependency:               "for other jobs to end",
	client.BlockerCodeDependencyNeverSatisfied: "for a job that had ended in the wrong state",
	client.BlockerCodeHeld:                     "on hold",
	client.BlockerCodeBeginTime:                "for its time to begin",
	client.BlockerCodeParallelismLimit:         "at its own limit on tasks at once",
	client.BlockerCodeCloudStockout:            "for the cloud to have machines",
	client.BlockerCodeMachineStarting:          "for machines to start",
	client.BlockerCodeNotPermitted:             "for a permission",
}

// history adds the time that the job waited on each blocker, the longest first.
func (p *whyPage) history() {
	waits := slices.SortedStableFunc(slices.Values(p.why.History), func(a, b client.Wait) int {
		return cmp.Compare(duration(b.Waited), duration(a.Waited))
	})
	var parts []string
	for _, wait := range waits {
		what := cmp.Or(waitWords[wait.Code], "on "+string(wait.Code)) + parenthesis(resourceWord(wait.Resource))
		if p.isFull {
			what = "on " + string(wait.Code) + parenthesis(wait.Resource)
		}
		if wait.Count > 1 {
			what += " in " + count(wait.Count, "spell")
		}
		parts = append(parts, spanOf(wait.Waited)+" "+what)
	}
	if len(parts) > 0 {
		p.prose(0, "Waited "+strings.Join(parts, ", ")+".")
	}
}

func resourceWord(resource string) string {
	switch resource {
	case resourceCPU, "cpus", "CPUS":
		return "CPUs"
	case resourceMemory, "MEMORY_MIB":
		return "memory"
	case "tasks":
		return ""
	}
	return resource
}
