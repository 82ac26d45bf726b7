// Package jobform is the console's short form as a view of a job file. The file is the only
// copy of the job, so the two cannot disagree. It is pure, and internal to Candor.
package jobform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/jobspec"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// Form is a job file, and what the form shows of it.
type Form struct {
	File   string            `json:"file"`
	Values map[string]string `json:"values"`
	// Locked has the reason for each field that cannot be changed without losing something.
	Locked map[string]string `json:"locked"`
	// Others names what the file has and the form lacks.
	Others []string `json:"others"`
	// Mistakes has each 0 that a submission would replace.
	Mistakes []string `json:"mistakes"`
}

// Fill writes what was typed into a file, which may have mistakes, and reads the form from the result.
func Fill(file string, changes map[string]string) (*Form, error) {
	form, doc := read(file)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		if _, known := fields[name]; !known {
			return nil, model.InvalidArgument.Errorf("the form has no field %s", syntax.Quote(name))
		}
		if reason := form.Locked[name]; reason != "" {
			return nil, model.InvalidArgument.Errorf("the form cannot change %s. %s", name, reason)
		}
	}
	isChanged := false
	// The script goes first, so that a new image finds it and takes it into the container.
	for _, name := range []string{"script", "image", "tasks", "cpus", "memory", "limit", "retries", "queue"} {
		text, isTyped := changes[name]
		if !isTyped || text == form.Values[name] {
			continue
		}
		if err := fields[name].write(doc, text); err != nil {
			return nil, model.InvalidArgument.Errorf("the form cannot write %s into the file, because %v", name, err)
		}
		isChanged = true
	}
	if isChanged {
		form, _ = read(doc.Text)
	}
	return form, nil
}

// read returns no document for a file that cannot be read, and then locks every field.
func read(file string) (*Form, *syntax.Document) {
	form := &Form{File: file, Values: map[string]string{}, Locked: map[string]string{}, Others: []string{}, Mistakes: []string{}}
	if len(file) > jobspec.MaxBytes {
		form.lockAll("The file is too large.")
		return form, nil
	}
	doc, err := syntax.Open(file, "taskGroups")
	if err != nil {
		form.lockAll("The form cannot read the file until it is mended.")
		return form, nil
	}
	for name, f := range fields {
		value, reason := f.read(doc)
		form.Values[name] = value
		if reason != "" {
			form.Locked[name] = reason
		}
	}
	if err := doc.CheckEditable(); err != nil {
		form.lockAll(fmt.Sprintf("The form cannot change this file, because %v.", err))
	}
	form.Others = append(form.Others, others(doc)...)
	form.Mistakes = append(form.Mistakes, zeros(doc)...)
	return form, doc
}

func (f *Form) lockAll(reason string) {
	for name := range fields {
		f.Locked[name] = reason
	}
}

const maxOthers = 20

// others names the members that are neither a field of the form nor on the way to one.
func others(doc *syntax.Document) (names []string) {
	shown := map[*syntax.Node]bool{}
	for _, path := range shownPaths {
		steps := strings.Split(path, ".")
		for i := range steps {
			prefix := strings.Join(steps[:i+1], ".")
			shown[doc.Find(prefix)] = true
			shown[doc.Find(strings.TrimSuffix(prefix, "[0]"))] = true
		}
	}
	var walk func(n *syntax.Node)
	walk = func(n *syntax.Node) {
		for i := range n.Children {
			child := &n.Children[i]
			switch {
			case shown[child]:
				walk(child)
			case child.Key == "":
			case n.Key == "labels" || n.Key == "candor":
				names = append(names, model.Truncate(n.Key+"."+child.Key, syntax.MaxNameBytes))
			default:
				names = append(names, model.Truncate(child.Key, syntax.MaxNameBytes))
			}
		}
	}
	walk(doc.Root)
	if len(names) > maxOthers {
		return append(names[:maxOthers], fmt.Sprintf("%d more", len(names)-maxOthers))
	}
	return names
}

// zeros finds each 0 that does not mean 0. The API must accept those, because to Google's clients 0 is the same as no value.
func zeros(doc *syntax.Document) (mistakes []string) {
	add := func(path, instead string) {
		mistake := syntax.Problem{Path: path, Line: doc.Find(path).Line, Message: "must be more than 0; leave it out for " + instead}
		mistakes = append(mistakes, mistake.String())
	}
	for _, path := range []string{taskCountPath, groupPath + ".parallelism", cpuPath, memoryPath} {
		if n := doc.Find(path); n != nil && isZero(n.AsFloat()) {
			add(path, "the default")
		}
	}
	if n := doc.Find(limitPath); n != nil && isZero(n.AsDuration()) {
		add(limitPath, "no limit")
	}
	return mistakes
}

func isZero[T comparable](value T, err error) bool {
	var zero T
	return err == nil && value == zero
}
