package grpcapi

import (
	"regexp"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// resourceOf is the name of the resource that a request is about.
func resourceOf(request any) string {
	switch r := request.(type) {
	case interface{ GetName() string }:
		return r.GetName()
	case interface{ GetParent() string }:
		return r.GetParent()
	}
	return ""
}

// projectOf is the second part of a name such as projects/P/locations/L, or "" if it has none.
func projectOf(name string) string {
	_, afterKind, _ := strings.Cut(name, "/")
	project, _, _ := strings.Cut(afterKind, "/")
	return project
}

// form is the shape of a kind of name, with a word in capitals for each part that varies.
type form struct {
	words   string
	pattern *regexp.Regexp
}

func newForm(words string) form {
	return form{words, regexp.MustCompile("^" + regexp.MustCompile(`\b[A-Z]+\b`).ReplaceAllString(words, "([^/]+)") + "$")}
}

var (
	projectForm   = newForm("projects/PROJECT")
	locationForm  = newForm("projects/PROJECT/locations/LOCATION")
	jobForm       = newForm(locationForm.words + "/jobs/ID")
	groupForm     = newForm(jobForm.words + "/taskGroups/GROUP")
	taskForm      = newForm(groupForm.words + "/tasks/INDEX")
	operationForm = newForm(locationForm.words + "/operations/ID")
)

// within calls a method with the parts of a name that has this form.
func within[T any](f form, name string, call func(parts []string) (T, error)) (answer T, err error) {
	parts := f.pattern.FindStringSubmatch(name)
	if parts == nil {
		return answer, model.InvalidArgument.Errorf("the name %q must have the form %s", name, f.words)
	}
	return call(parts[1:])
}
