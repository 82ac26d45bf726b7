package runflags

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Flag is one flag of some options.
type Flag struct {
	Name string // the long one, without hyphens
	// Deferred says that its value refers to a variable, so that Parse leaves it out.
	Deferred bool
}

// IsIgnored reports whether the flag is accepted, but has no effect anywhere.
func (f Flag) IsIgnored() bool { return slices.Contains(ignored, f.Name) }

// Given lists the flags of options that Parse accepts.
func Given(options string) (flags []Flag) {
	vars := &variables{lookup: func(string) (string, bool) { return unknown, true }, named: map[string]bool{}, used: map[string]string{}}
	words, _ := split(options, vars)
	set, _ := flagSet(&Options{})
	_ = set.ParseAll(words, func(flag *pflag.Flag, value string) error {
		flags = append(flags, Flag{flag.Name, strings.Contains(value, unknown)})
		return nil
	})
	return flags
}
