package slurm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

const (
	null      = "(null)"
	notGiven  = "N/A"
	unknown   = "Unknown"
	unlimited = "UNLIMITED"
)

// field is something that can be printed of a row.
type field[Row any] struct {
	letter byte   // for -o; 0 for none
	names  string // for -O, in lower case
	header string
	text   func(*Row) string
	order  func(*Row) float64 // nil to sort by text
	uncut  func(*Row) bool    // whether a right-aligned value may overflow its width; nil for never
	kind   fieldKind
}

type fields[Row any] []field[Row]

// define adds a field from "LETTER NAMES HEADER", with "-" for no letter and commas between names.
func (f *fields[Row]) define(spelling string, text func(*Row) string) *field[Row] {
	words := strings.Fields(spelling)
	added := field[Row]{names: words[1], header: words[2], text: text}
	if words[0] != "-" {
		added.letter = words[0][0]
	}
	*f = append(*f, added)
	return &(*f)[len(*f)-1]
}

func (f *fields[Row]) number(spelling string, value func(*Row) int64) *field[Row] {
	added := f.define(spelling, func(r *Row) string { return strconv.FormatInt(value(r), 10) })
	added.order = func(r *Row) float64 { return float64(value(r)) }
	return added
}

// unset adds the fields that have no meaning here, with what Slurm prints when they are not set.
func (f *fields[Row]) unset(value, spellings string) {
	for spelling := range strings.SplitSeq(spellings, ";") {
		f.define(spelling, func(*Row) string { return value })
	}
}

func (f fields[Row]) byLetter(letter byte) *field[Row] {
	return f.find(func(one field[Row]) bool { return one.letter == letter && letter != 0 })
}

func (f fields[Row]) byName(name string) *field[Row] {
	return f.find(func(one field[Row]) bool {
		return slices.Contains(strings.Split(one.names, ","), strings.ToLower(name))
	})
}

func (f fields[Row]) find(match func(field[Row]) bool) *field[Row] {
	if at := slices.IndexFunc(f, match); at >= 0 {
		return &f[at]
	}
	return nil
}

// column is a field in a format, or only text.
type column[Row any] struct {
	*field[Row]
	width  int
	right  bool
	suffix string
}

// table is a format.
type table[Row any] []column[Row]

var (
	shortColumn = lazyregexp.New(`(?s)^(\.?)(\d{0,5})(.)(.*)$`)
	longColumn  = lazyregexp.New(`(?s)^([^:]*)(:(\.?)(\d{0,5})(.*))?$`)
)

// short reads the format of -o. In "%all", each letter of all stands for its field.
func (f fields[Row]) short(format, all string, invalid func(string)) (t table[Row]) {
	if strings.EqualFold(format, "%all") {
		for i := range len(all) {
			t = append(t, column[Row]{field: f.byLetter(all[i]), suffix: "|"})
		}
		t[len(t)-1].suffix = ""
		return t
	}
	pieces := strings.Split(format, "%")
	t = append(t, column[Row]{suffix: pieces[0]})
	for _, piece := range pieces[1:] {
		parts := shortColumn.FindStringSubmatch(piece)
		if parts == nil {
			continue
		}
		c := column[Row]{field: f.byLetter(parts[3][0]), right: parts[1] != "", suffix: parts[4]}
		c.width, _ = strconv.Atoi(parts[2]) // a missing width is 0
		if c.field == nil {
			invalid(parts[3])
			c.suffix = "%" + piece
		}
		t = append(t, c)
	}
	return t
}

// long reads the format of -O.
func (f fields[Row]) long(format, all string, invalid func(string)) (t table[Row]) {
	if strings.EqualFold(format, "all") {
		return f.short("%all", all, invalid)
	}
	for piece := range strings.SplitSeq(format, ",") {
		parts := longColumn.FindStringSubmatch(piece)
		c := column[Row]{field: f.byName(parts[1]), width: 20, right: parts[3] != "", suffix: parts[5]}
		if parts[2] != "" {
			c.width, _ = strconv.Atoi(parts[4]) // a missing width is 0
		}
		if c.field != nil {
			t = append(t, c)
		} else if piece != "" {
			invalid(parts[1])
		}
	}
	return t
}

// write prints a row, or the header if the row is nil. Values are escaped, but the format's own text is not, since the user chose it.
func (t table[Row]) write(s *session, row *Row) {
	for i := range t {
		c := &t[i]
		switch {
		case c.field == nil:
		case row == nil:
			c.pad(s, c.header, c.kind == nodeList)
		default:
			c.pad(s, view.Escape(c.text(row)), c.uncut != nil && c.uncut(row))
		}
		_, _ = s.out.WriteString(c.suffix) // Flush reports the error
	}
	_ = s.out.WriteByte('\n')
}

func (c *column[Row]) pad(s *session, text string, uncut bool) {
	length := utf8.RuneCountInString(text)
	mayOverflow := uncut && c.right
	if c.width > 0 && length > c.width && !mayOverflow {
		text = string([]rune(text)[:c.width])
	}
	if !c.right {
		_, _ = s.out.WriteString(text)
	}
	for range c.width - length {
		_ = s.out.WriteByte(' ')
	}
	if c.right {
		_, _ = s.out.WriteString(text)
	}
}

func (t table[Row]) writeAll(s *session, rows []*Row, withHeader bool) {
	if withHeader {
		t.write(s, nil)
	}
	for _, row := range rows {
		t.write(s, row)
	}
}

var sortKey = lazyregexp.New(`([+-]?)(#?)([A-Za-z])`)

// sort orders rows by letters, as in "P,t,-p". Rows that tie keep their order.
func (f fields[Row]) sort(rows []*Row, keys string) {
	var comparisons []func(a, b *Row) int
	for _, key := range sortKey.FindAllStringSubmatch(keys, -1) {
		by := f.byLetter(key[3][0])
		if key[2] != "" {
			by = f.byLetter('#')
		}
		sign := 1
		if key[1] == "-" {
			sign = -1
		}
		if by != nil && by.order != nil {
			comparisons = append(comparisons, func(a, b *Row) int { return sign * cmp.Compare(by.order(a), by.order(b)) })
		} else if by != nil {
			comparisons = append(comparisons, func(a, b *Row) int { return sign * strings.Compare(by.text(a), by.text(b)) })
		}
	}
	slices.SortStableFunc(rows, func(a, b *Row) (order int) {
		for i := 0; i < len(comparisons) && order == 0; i++ {
			order = comparisons[i](a, b)
		}
		return order
	})
}

// fieldKind says how a field takes part in the merging of sinfo's rows.
type fieldKind int

const (
	distinguishing fieldKind = iota // nodes that differ in it get rows of their own
	amount                          // distinguishing with --exact; otherwise the least value is shown, with a plus
	total                           // it sums up all of the row's nodes
	nodeList
)

func always[Row any](*Row) bool { return true }

func orNull(text string) string { return cmp.Or(text, null) }

func yesNo(yes bool) string {
	if yes {
		return "YES"
	}
	return "NO"
}

func mapped[A, B any](items []A, convert func(A) B) []B {
	all := make([]B, len(items))
	for i, item := range items {
		all[i] = convert(item)
	}
	return all
}
