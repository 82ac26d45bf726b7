package syntax

import "github.com/candor-batch/candor/internal/spec/lazyregexp"

// Form is what a text field must look like.
type Form struct {
	Matches func(string) bool
	Words   string // These complete the message "must be ...".
}

// Pattern returns the form of the texts that a regular expression matches whole.
func Pattern(expression, words string) Form {
	return Form{lazyregexp.New(`^(?:` + expression + `)$`).MatchString, words}
}

// Optional checks a text field that may be absent.
func (p *Problems) Optional(path, value string, f Form) {
	if value == "" || f.Matches(value) {
		return
	}
	if placeholder := Placeholder(value); placeholder != "" {
		p.Failf(path, "%s", Unfilled(placeholder))
		return
	}
	p.Failf(path, "must be %s, not %s", f.Words, Quote(value))
}

// Required checks a text field that must be there.
func (p *Problems) Required(path, value string, f Form) {
	if value == "" {
		p.Failf(path, "is required: %s", f.Words)
	}
	p.Optional(path, value, f)
}
