package jobspec

import (
	"regexp"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

const idForm = "1 to 63 lower-case letters, digits and hyphens, starting with a letter and not ending in a hyphen"

const (
	simpleName      = `\w[\w.-]{0,62}`
	simpleNameWords = "at most 63 letters, digits, ., _ and -"
)

var (
	fullNamePattern = regexp.MustCompile(`^projects/([^/]+)/locations/([^/]+)/jobs/([^/]+)$`)
	secretPattern   = regexp.MustCompile(`^projects/[\w.:-]+/secrets/[\w-]+/versions/[\w-]+$`)
)

// The forms of the names that jobs share with the cluster file.
var (
	IDForm          = syntax.Form{Matches: model.IsID, Words: idForm}
	ScopeForm       = syntax.Form{Matches: model.IsScope, Words: "a number, or " + idForm}
	QueueForm       = syntax.Pattern(simpleName, "a queue's name: "+simpleNameWords)
	ReservationForm = syntax.Pattern(simpleName, "a reservation's name: "+simpleNameWords)
	// KeyForm is that of a device's resource, and of the key of a node's label.
	KeyForm = syntax.Pattern(`\w[\w./-]{0,252}`, "a name of letters, digits, ., /, _ and -")
)

// CheckID checks a job id. What names the value in the error.
func CheckID(what, value string) error {
	if !model.IsID(value) {
		return model.InvalidArgument.Errorf("%s %s must be %s", what, syntax.Quote(value), idForm)
	}
	return nil
}

// CheckScope checks a project or location. What names the value in the error.
func CheckScope(what, value string) error {
	if !model.IsScope(value) {
		return model.InvalidArgument.Errorf("%s %s must be %s", what, syntax.Quote(value), ScopeForm.Words)
	}
	return nil
}

// IsNoReservation reports whether text is model.NoReservation in any letter case.
func IsNoReservation(text string) bool { return strings.EqualFold(text, model.NoReservation) }

// IsSecretName reports whether text is projects/P/secrets/S/versions/V.
func IsSecretName(text string) bool { return secretPattern.MatchString(text) }

// isJobReference reports whether text is a job's id, number or full name.
func isJobReference(text string) bool {
	if parts := fullNamePattern.FindStringSubmatch(text); parts != nil {
		return model.IsScope(parts[1]) && model.IsScope(parts[2]) && model.IsID(parts[3])
	}
	return model.IsScope(text)
}
