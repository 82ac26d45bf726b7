package slurm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/client/view"
)

// listing writes tables as Slurm's accounting commands do: in columns of fixed widths, or parsable.
type listing struct {
	parsable, bare, noHeader bool
	delimiter                string // "|" if it is empty
}

// cell is a value, and the width of its column. A negative width aligns it to the left.
type cell struct {
	text  string
	width int
}

func (l *listing) addFlags(o *options) {
	o.BoolVarP(&l.noHeader, "noheader", "n", false, "no header")
	o.BoolVarP(&l.parsable, "parsable", "p", false, "end each cell with |")
	o.BoolVarP(&l.bare, "parsable2", "P", false, "put | between cells")
}

func (l *listing) isParsable() bool { return l.parsable || l.bare }

func (l *listing) writeHeader(s *session, names []cell) {
	if l.noHeader {
		return
	}
	if l.isParsable() {
		l.writeRow(s, names)
		return
	}
	l.writeRow(s, mapped(names, func(c cell) cell { return cell{c.text[:min(len(c.text), c.size())], c.width} }))
	l.writeRow(s, mapped(names, func(c cell) cell { return cell{strings.Repeat("-", c.size()), c.width} }))
}

func (l *listing) writeRow(s *session, cells []cell) {
	if !l.isParsable() {
		fmt.Fprintln(s.out, strings.Join(mapped(cells, cell.padded), " ")+" ")
		return
	}
	delimiter := cmp.Or(l.delimiter, "|")
	// A name must not shift the cells after it.
	escaped := mapped(cells, func(c cell) string { return strings.ReplaceAll(view.Escape(c.text), "|", `\x7c`) })
	if !l.bare {
		escaped = append(escaped, "")
	}
	fmt.Fprintln(s.out, strings.Join(escaped, delimiter))
}

func (c cell) size() int { return max(c.width, -c.width) }

// padded fits the text to its column. A plus marks text that was cut.
func (c cell) padded() string {
	text := view.Escape(c.text)
	if runes := []rune(text); len(runes) > c.size() {
		text = string(runes[:c.size()-1]) + "+"
	}
	return fmt.Sprintf("%*s", c.width, text)
}
