package view

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// none stands in an empty cell, so that every row has a word in every column.
const none = "-"

// table lines up its rows by their width on the screen, which text/tabwriter
// gets wrong for wide characters. No cell is ever cut.
type table struct {
	indent string
	rows   [][]string
}

func newTable(header ...any) *table {
	t := &table{}
	t.add(header...)
	return t
}

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		text, isText := cell.(string)
		if !isText {
			text = fmt.Sprint(cell)
		}
		row[i] = Escape(cmp.Or(text, none))
	}
	t.rows = append(t.rows, row)
}

func (t *table) String() string {
	var widths []int
	for _, row := range t.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(cell))
		}
	}
	var out strings.Builder
	for _, row := range t.rows {
		out.WriteString(t.indent)
		last := len(row) - 1
		for i, cell := range row[:last] {
			out.WriteString(cell)
			out.WriteString(strings.Repeat(" ", widths[i]+2-width(cell)))
		}
		out.WriteString(row[last] + "\n")
	}
	return out.String()
}

// width returns the columns that a cell takes. ASCII skips the search for wide
// characters, which would take most of the time of a long table.
func width(cell string) int {
	if utf8.RuneCountInString(cell) == len(cell) {
		return len(cell)
	}
	return runewidth.StringWidth(cell)
}
