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
	widths []int // of each column
}

func newTable(header ...any) *table {
	t := &table{}
	t.add(header...)
	return t
}

func (t *table) add(cells ...any) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = fmt.Sprint(cell)
	}
	t.addTexts(row...)
}

// addTexts is add for a long table, where formatting each cell by its type would take too long.
func (t *table) addTexts(row ...string) {
	for i, text := range row {
		row[i] = Escape(cmp.Or(text, none))
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		t.widths[i] = max(t.widths[i], width(row[i]))
	}
	t.rows = append(t.rows, row)
}

func (t *table) String() string {
	const gap = 2
	lineBytes := len(t.indent)
	for _, columnWidth := range t.widths {
		lineBytes += columnWidth + gap
	}
	var out strings.Builder
	out.Grow(len(t.rows) * lineBytes)
	for _, row := range t.rows {
		out.WriteString(t.indent)
		last := len(row) - 1
		for i, cell := range row[:last] {
			out.WriteString(cell)
			out.WriteString(strings.Repeat(" ", t.widths[i]+gap-width(cell)))
		}
		out.WriteString(row[last])
		out.WriteByte('\n')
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
