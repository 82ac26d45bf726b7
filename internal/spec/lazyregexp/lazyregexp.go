// Package lazyregexp compiles a regular expression when it is first used. The client has about a hundred,
// and a command needs only a few, so compiling them all at its start would double its time. It is internal to Candor.
package lazyregexp

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// Regexp has those methods of [regexp.Regexp] that Candor uses.
type Regexp struct {
	compiled func() *regexp.Regexp
}

// inTest is testing.Testing, without linking that package into the programs.
var inTest = strings.HasSuffix(os.Args[0], ".test")

// New is [regexp.MustCompile], put off until the first use. In a test it compiles
// at once, so that a wrong expression is found even if no test uses it.
func New(expression string) *Regexp {
	r := &Regexp{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
	if inTest {
		r.compiled()
	}
	return r
}

// Match is [regexp.Regexp.Match].
func (r *Regexp) Match(text []byte) bool {
	return r.compiled().Match(text)
}

// MatchString is [regexp.Regexp.MatchString].
func (r *Regexp) MatchString(text string) bool {
	return r.compiled().MatchString(text)
}

// FindString is [regexp.Regexp.FindString].
func (r *Regexp) FindString(text string) string {
	return r.compiled().FindString(text)
}

// FindStringSubmatch is [regexp.Regexp.FindStringSubmatch].
func (r *Regexp) FindStringSubmatch(text string) []string {
	return r.compiled().FindStringSubmatch(text)
}

// FindAllString is [regexp.Regexp.FindAllString].
func (r *Regexp) FindAllString(text string, most int) []string {
	return r.compiled().FindAllString(text, most)
}

// FindAllStringSubmatch is [regexp.Regexp.FindAllStringSubmatch].
func (r *Regexp) FindAllStringSubmatch(text string, most int) [][]string {
	return r.compiled().FindAllStringSubmatch(text, most)
}

// ReplaceAllFunc is [regexp.Regexp.ReplaceAllFunc].
func (r *Regexp) ReplaceAllFunc(text []byte, replace func([]byte) []byte) []byte {
	return r.compiled().ReplaceAllFunc(text, replace)
}

// ReplaceAllString is [regexp.Regexp.ReplaceAllString].
func (r *Regexp) ReplaceAllString(text, replacement string) string {
	return r.compiled().ReplaceAllString(text, replacement)
}

// ReplaceAllStringFunc is [regexp.Regexp.ReplaceAllStringFunc].
func (r *Regexp) ReplaceAllStringFunc(text string, replace func(string) string) string {
	return r.compiled().ReplaceAllStringFunc(text, replace)
}
