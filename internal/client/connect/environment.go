package connect

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/shared/gateway"
)

// changesVariable records what connect has done to the environment, so that it can be undone.
const changesVariable = "CANDOR_CONNECT_CHANGES"

// change is what became of one variable. An absent value is a variable that is not set.
type change struct {
	From *string `json:"from,omitempty"`
	To   *string `json:"to,omitempty"`
}

// environment is the user's variables, and the changes that the command gets.
type environment struct {
	before  map[string]string
	own     map[string]string // before, without what a node has set for its task
	changes map[string]change
}

func newEnvironment(pairs []string) *environment {
	e := &environment{before: parsePairs(pairs), own: parsePairs(pairs), changes: map[string]change{}}
	gateway.DropTaskSettings(e.own)
	for name, value := range e.before {
		if own, isKept := e.own[name]; !isKept {
			e.change(name, nil)
		} else if own != value {
			e.set(own, name)
		}
	}
	return e
}

// first returns the first value that the user has given to any of the variables.
func (e *environment) first(names ...string) string {
	for _, name := range names {
		if value := e.own[name]; value != "" {
			return value
		}
	}
	return ""
}

// changed returns the value that a variable has been set to.
func (e *environment) changed(name string) string { return *e.changes[name].To }

func (e *environment) set(value string, names ...string) {
	for _, name := range names {
		e.change(name, &value)
	}
}

// addOptions appends to a variable that holds a program's options.
func (e *environment) addOptions(name, options string) {
	e.set(strings.TrimSpace(e.first(name)+" "+options), name)
}

// unset removes the user's variables that begin with any of the prefixes.
func (e *environment) unset(prefixes ...string) {
	for name := range e.before {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			e.change(name, nil)
		}
	}
}

func (e *environment) change(name string, to *string) {
	c := change{To: to}
	if from, wasSet := e.before[name]; wasSet {
		c.From = &from
	}
	e.changes[name] = c
}

// list returns the command's variables as NAME=VALUE.
func (e *environment) list() []string {
	after := maps.Clone(e.before)
	for name, c := range e.changes {
		assign(after, name, c.To)
	}
	record, _ := json.Marshal(e.changes) // Strings always encode.
	after[changesVariable] = string(record)
	return formatPairs(after)
}

// Environ is os.Environ without the settings of a `candor connect` that this process runs under.
// They name ports and files of that one run, so they must not travel with a job.
func Environ() []string { return undoChanges(os.Environ()) }

// UsersEnviron is Environ, also without the storage settings of a task that this process runs in.
func UsersEnviron() []string { return formatPairs(newEnvironment(Environ()).own) }

func undoChanges(pairs []string) []string {
	variables := parsePairs(pairs)
	var changes map[string]change
	if json.Unmarshal([]byte(variables[changesVariable]), &changes) != nil {
		return pairs
	}
	delete(variables, changesVariable)
	for name, c := range changes {
		now, isSet := variables[name]
		switch {
		case c.To == nil && !isSet, c.To != nil && now == *c.To:
			assign(variables, name, c.From)
		case c.To != nil && strings.HasSuffix(name, "_OPTIONS"): // Launchers often add to these.
			from := ""
			if c.From != nil {
				from = *c.From
			}
			variables[name] = strings.Replace(now, *c.To, from, 1)
		}
	}
	return formatPairs(variables)
}

func assign(variables map[string]string, name string, value *string) {
	if value == nil {
		delete(variables, name)
		return
	}
	variables[name] = *value
}

func parsePairs(pairs []string) map[string]string {
	variables := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
	}
	return variables
}

func formatPairs(variables map[string]string) (pairs []string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		pairs = append(pairs, name+"="+variables[name])
	}
	return pairs
}
