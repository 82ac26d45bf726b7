package view

import (
	"math"
	"strings"
	"time"

	"github.com/candor-batch/candor/openapi/client"
)

// Screen is the space that a text may fill. A size of 0 means no limit.
type Screen struct{ Width, Height int }

// detail is how many items of each list an explanation shows. Every kind of blocker is shown however small the screen.
type detail struct{ alike, causes, remedies, steps, failures, logLines int }

// details are the levels of detail that Why tries, the fullest first.
var details = []detail{
	{alike: 3, causes: 4, remedies: 3, steps: 11, failures: 5, logLines: 10},
	{alike: 3, causes: 2, remedies: 2, steps: 6, failures: 4, logLines: 5},
	{alike: 2, causes: 1, remedies: 2, steps: 3, failures: 3, logLines: 3},
	{alike: 1, causes: 0, remedies: 1, steps: 2, failures: 2, logLines: 2},
	{alike: 1, causes: 0, remedies: 1, steps: 1, failures: 1, logLines: 2},
}

// linesForOneBlocker is the most that Why says of a job that has one blocker and no failure.
const linesForOneBlocker = 4

// Why renders an explanation in plain words, in as much detail as fits the screen.
func Why(why client.Explanation, screen Screen, now time.Time) string {
	var page *whyPage
	for _, d := range details {
		page = &whyPage{detail: d, width: screen.Width, why: why}
		page.write(now)
		isSimple := len(why.Blockers) == 1 && len(why.Failures) == 0
		isShort := !isSimple || page.paragraphs <= linesForOneBlocker
		fits := screen.Height == 0 || len(page.lines) < screen.Height // The shell's prompt takes the last row.
		if isShort && fits {
			break
		}
	}
	return page.String()
}

// WhyInFull renders all of an explanation, with the codes and numbers of its blockers.
func WhyInFull(why client.Explanation, now time.Time) string {
	const all = math.MaxInt
	page := &whyPage{detail: detail{all, all, all, all, all, all}, isFull: true, why: why}
	page.write(now)
	return page.String()
}

// Notes renders the notes that a submission would give, which `candor check` prints before its explanation.
func Notes(notes []string, width int) string {
	page := &whyPage{width: width}
	for _, note := range notes {
		page.prose(0, "Note: "+note)
	}
	return page.String()
}

type whyPage struct {
	detail
	isFull bool
	width  int
	why    client.Explanation

	lines      []string
	paragraphs int             // how many lines there would be without wrapping
	said       map[string]bool // the messages and fixes that are on the page, or will be
	left       leftOut
}

// leftOut counts what a page does not show.
type leftOut struct{ blockers, causes, steps, remedies, failures, logLines int }

func (p *whyPage) write(now time.Time) {
	p.said = map[string]bool{}
	p.prose(0, p.why.Summary)
	if p.isFull {
		p.blockerTree(1, p.why.Blockers)
	} else {
		p.otherBlockers()
	}
	p.estimate(now)
	p.fixesAndRemedies()
	p.allFailures()
	if p.isFull || len(p.why.Blockers) == 0 {
		p.history()
	}
	p.noteLeftOut()
}

func (p *whyPage) noteLeftOut() {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, countOf(n, "more "+one, "more "+many))
		}
	}
	add(p.left.blockers, "blocker like these", "blockers like these")
	add(p.left.causes, "cause", "causes")
	add(p.left.steps, "step", "steps")
	add(p.left.remedies, "way to start it", "ways to start it")
	add(p.left.failures+p.why.MoreFailures, "kind of failure", "kinds of failure")
	add(p.left.logLines, "line of logs", "lines of logs")
	switch {
	case len(parts) == 0:
	case p.isFull:
		p.prose(0, "Not shown: "+parts[0]+". candor tasks lists every task.")
	default:
		p.prose(0, "Not shown: "+strings.Join(parts, ", ")+". See --all.")
	}
}

func (p *whyPage) String() string {
	var text strings.Builder
	for _, line := range p.lines {
		text.WriteString(line + "\n")
	}
	return text.String()
}

// first returns up to n items of a list, and adds the number of the others to a count.
func first[T any](list []T, n int, left *int) []T {
	*left += max(len(list)-n, 0)
	return list[:min(len(list), n)]
}

// prose adds text that may be wrapped. Continuation lines are indented by one more
// column, so that they are not mistaken for a level of the tree.
func (p *whyPage) prose(depth int, text string) {
	indent := strings.Repeat("  ", depth)
	width := p.width
	if width > 0 {
		width = max(width-len(indent)-1, minWrap)
	}
	p.paragraphs++
	for i, row := range wrap(Escape(strings.TrimRight(text, " ")), width) {
		if i == 1 && depth > 0 {
			indent += " "
		}
		p.lines = append(p.lines, indent+row)
	}
}

const minWrap = 20

// verbatim adds a line that is never wrapped, so that a command in it can be copied into a shell.
func (p *whyPage) verbatim(depth int, text string) {
	p.paragraphs++
	p.lines = append(p.lines, strings.Repeat("  ", depth)+Escape(text))
}

// advice adds a fix, which is a command or else a clause.
func (p *whyPage) advice(depth int, lead, fix string) {
	if strings.Contains(fix, "candor ") || strings.HasPrefix(fix, "gcloud ") || strings.HasPrefix(fix, "kubectl ") {
		p.verbatim(depth, lead+fix)
	} else {
		p.prose(depth, lead+sentence(fix))
	}
}

// sentence ends a text with a full stop, unless it has one.
func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }
