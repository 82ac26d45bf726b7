package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/indexes"
)

// cancelEvent matches what the engine records of a cancel. It lists the tasks, unless it is for the whole job or for very many.
var cancelEvent = regexp.MustCompile(`^(?:Tasks? (\S+)|Job|\d+ tasks) (?:is|are) cancelled by (.+)\.$`)

// Canceller finds in a job's events who has cancelled one of its tasks. If they leave that open, it names all who may have.
func Canceller(events []model.Event, task int) string {
	var users []string
	for _, e := range slices.Backward(events) {
		isRerun := strings.HasPrefix(e.Description, "Job is run again")
		if isRerun && len(users) > 0 {
			break
		}
		found := cancelEvent.FindStringSubmatch(e.Description)
		if found == nil {
			continue
		}
		user := found[2]
		tasks, _ := indexes.Parse(found[1]) // An event without a list has none.
		switch {
		case slices.Contains(tasks, task):
			return user
		case found[1] == "" && !slices.Contains(users, user):
			users = append(users, user)
		}
	}
	return strings.Join(users, " or ")
}
