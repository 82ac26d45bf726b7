package view

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// Screen is the space that a text may fill. A size of 0 means no limit.
type Screen struct{ Width, Height int }

// detail is how many items of each list an explanation shows. Every kind of blocker is
// shown however small the screen, with at least one chain down to a root cause.
type detail struct{ causes, remedies, failures, logLines, waits int }

// details are the levels of detail that Why tries, the fullest first.
var details = []detail{
	{math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt},
	{8, 3, 5, 10, 8},
	{4, 3, 4, 5, 6},
	{3, 2, 3, 3, 4},
	{2, 2, 2, 2, 3},
	{1, 1, 1, 2, 2},
}

// Why renders an explanation in as much detail as fits the screen.
func Why(why client.Explanation, screen Screen, now time.Time) string {
	var page *whyPage
	for _, d := range details {
		page = &whyPage{detail: d, width: screen.Width, why: why}
		page.write(now)
		if screen.Height == 0 || len(page.lines) < screen.Height { // The shell's prompt takes the last row.
			break
		}
	}
	return strings.Join(page.lines, "\n") + "\n"
}

// Check renders the answer of `candor check`: the notes that a submission would
// give, and then the explanation.
func Check(check client.Check, screen Screen, now time.Time) string {
	notes := &whyPage{width: screen.Width}
	for _, note := range check.Notes {
		notes.prose(0, "Note: "+note)
	}
	if screen.Height > 0 {
		screen.Height = max(screen.Height-len(notes.lines), 1)
	}
	return strings.Join(append(notes.lines, Why(check.Explanation, screen, now)), "\n")
}

type whyPage struct {
	detail
	width int
	why   client.Explanation

	lines   []string
	omitted bool
	advised []string // the actions and commands of the remedies that are shown
}

func (p *whyPage) write(now time.Time) {
	for _, remedy := range p.why.Remedies[:min(len(p.why.Remedies), p.remedies)] {
		for _, step := range remedy.Steps {
			p.advised = append(p.advised, step.Action, step.Command)
		}
	}
	p.prose(0, p.why.Summary)
	p.blockers()
	if estimate := p.why.Estimate; estimate != nil {
		p.prose(0, estimateText(*estimate, now))
	}
	for i, remedy := range first(p, p.why.Remedies, p.remedies) {
		isAlternative := i > 0 && p.why.Remedies[i-1].Starts == remedy.Starts
		p.remedy(remedy, isAlternative)
	}
	for _, failure := range first(p, p.why.Failures, p.failures) {
		p.failure(failure)
	}
	p.more(0, max(len(p.why.Failures)-p.failures, 0)+p.why.MoreFailures, "more kinds of failure")
	p.history()
	if p.omitted {
		p.prose(0, "Shortened to fit the screen; --all shows the rest.")
	}
}

// blockers shortens each kind by itself. Those that will not clear by waiting are a kind of their own.
func (p *whyPage) blockers() {
	type kind struct {
		code         client.BlockerCode
		resource     string
		waitingHelps bool
	}
	counts := map[kind]int{}
	hidden := 0
	for _, b := range p.why.Blockers {
		k := kind{b.Code, b.Resource, b.WaitingHelps}
		counts[k]++
		if counts[k] <= p.causes {
			p.blocker(1, b, nil)
		} else {
			hidden++
			p.omitted = true
		}
	}
	p.more(1, hidden, "more of the same kinds")
}

func (p *whyPage) blocker(depth int, b client.Blocker, fixesAbove []string) {
	text := b.Message
	if depth == 1 {
		text += " [" + strings.Join(facts(b), "; ") + "]"
	}
	p.prose(depth, text)
	alreadyShown := slices.Contains(p.advised, b.Fix) || slices.Contains(fixesAbove, b.Fix)
	if b.Fix != "" && !alreadyShown {
		p.verbatim(depth+1, "fix: "+b.Fix)
	}
	for _, cause := range first(p, b.Causes, p.causes) {
		p.blocker(depth+1, cause, append(slices.Clip(fixesAbove), b.Fix))
	}
	p.more(depth+1, len(b.Causes)-p.causes, "more")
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
		list = append(list, "the "+actor(b.ClearedBy)+" can clear it")
	}
	return list
}

func actor(by client.Actor) string { return strings.ToLower(string(by)) }

func estimateText(e client.Estimate, now time.Time) string {
	if e.StartTime.IsZero() {
		return e.Message
	}
	return fmt.Sprintf("Start: about %s, in %s. %s", stamp(e.StartTime, now), span(e.StartTime.Sub(now).Round(time.Second)), e.Message)
}

func (p *whyPage) remedy(r client.Remedy, alternative bool) {
	lead := "To start it"
	switch {
	case alternative:
		lead = "Or"
	case !r.Starts:
		lead = "To get closer"
	}
	for _, step := range r.Steps {
		text := lead
		if step.By != client.ActorTime {
			text += parenthesis(actor(step.By))
		}
		text += ": " + step.Action
		if step.Action != "" && step.Command != "" {
			text += ", then"
		}
		p.prose(0, text)
		if step.Command != "" {
			p.verbatim(1, step.Command)
		}
		lead = "and"
	}
	for _, left := range first(p, r.Remaining, p.causes) {
		p.prose(1, "still in the way: "+left)
	}
	p.more(1, len(r.Remaining)-p.causes, "more")
}

// first returns up to n items of a list, and notes on the page if it left any out.
func first[T any](p *whyPage, list []T, n int) []T {
	if len(list) <= n {
		return list
	}
	p.omitted = true
	return list[:n]
}

func (p *whyPage) more(depth, n int, what string) {
	if n > 0 {
		p.prose(depth, fmt.Sprintf("and %d %s", n, what))
	}
}

// prose adds text that may be wrapped. Continuation lines are indented by one more
// column, so that they are not mistaken for a level of the tree.
func (p *whyPage) prose(depth int, text string) {
	indent := strings.Repeat("  ", depth)
	width := p.width
	if width > 0 {
		width = max(width-len(indent)-1, minWrap)
	}
	for i, row := range wrap(Escape(strings.TrimRight(text, " ")), width) {
		if i == 1 && depth > 0 {
			indent += " "
		}
		p.lines = append(p.lines, indent+row)
	}
}

const minWrap = 20

// verbatim adds a line that is never wrapped, so that it can be copied into a shell.
func (p *whyPage) verbatim(depth int, text string) {
	p.lines = append(p.lines, strings.Repeat("  ", depth)+Escape(text))
}
