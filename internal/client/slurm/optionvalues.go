package slurm

import (
	"errors"
	"slices"
	"strconv"
	"strings"
)

// list is an option whose values have commas between them. The last use counts.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }
func (l *list) Type() string   { return "list" }

func (l *list) Set(text string) error {
	*l = splitList(text)
	return nil
}

// has reports whether a value passes the list as a filter. An empty list lets all pass.
func (l list) has(value string) bool { return len(l) == 0 || slices.Contains(l, value) }

// splitList splits at commas and spaces, except within brackets, as in n[1,3].
func splitList(text string) []string {
	depth := 0
	return strings.FieldsFunc(text, func(r rune) bool {
		switch r {
		case '[':
			depth++
		case ']':
			depth--
		}
		return depth == 0 && (r == ',' || r == ' ')
	})
}

// decimal is a whole number in which a leading zero means nothing.
type decimal int

func (d *decimal) String() string { return strconv.Itoa(int(*d)) }
func (d *decimal) Type() string   { return "number" }

func (d *decimal) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil {
		return errors.New("it is not a whole number")
	}
	*d = decimal(n)
	return nil
}

// IntVarP replaces pflag's, which reads 010 as 8.
func (o *options) IntVarP(into *int, name, short string, defaultValue int, usage string) {
	*into = defaultValue
	o.VarP((*decimal)(into), name, short, usage)
}

// action is an option without a value that does something, such as to undo another.
type action func()

func (a action) String() string { return "false" }
func (a action) Type() string   { return "bool" }

func (a action) Set(string) error {
	a()
	return nil
}

func (o *options) actionP(name, short, usage string, do action) {
	o.VarPF(do, name, short, usage).NoOptDefVal = "true"
}
