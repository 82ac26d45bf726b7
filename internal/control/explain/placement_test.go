package explain_test

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/control/sched"
	"github.com/candor-batch/candor/internal/model"
)

func TestWordsForPlacementAndWindows(t *testing.T) {
	for want, cause := range map[string]func(*cluster, *sched.Job){
		"it is exclusive, so it needs 1 node to itself, and none is idle; in use by other (owner-other, 1 node)": func(c *cluster, j *sched.Job) {
			c.submit(newJob(j.Name.Project, "other", 1))
			j.Demand.Exclusive = true
		},
		"1 node that would do is taken by exclusive jobs: other (owner-other, 1 node)": func(c *cluster, j *sched.Job) {
			other := newJob(j.Name.Project, "other", 1)
			other.Demand.Exclusive = true
			c.submit(other)
		},
		"its list of nodes n[8-9] rules out every node": func(_ *cluster, j *sched.Job) { j.Demand.Nodes = []string{"n8", "n9"} },
		"its constraint a|b rules out every node":       func(_ *cluster, j *sched.Job) { j.Demand.Constraint = "a|b" },
		"it cannot get all of its requiredNodes n9": func(_ *cluster, j *sched.Job) {
			makeGang(j, 2)
			j.Demand.RequiredNodes = []string{"n9"}
		},
		"it has no maxRunDuration, so it might run into the maintenance window patching, which takes its nodes " +
			"from 2099-02-01 08:00:00 UTC until 2099-02-01 12:00:00 UTC": func(c *cluster, _ *sched.Job) {
			start := time.Date(2099, 2, 1, 8, 0, 0, 0, time.UTC)
			c.config.Reservations = []model.Reservation{{Name: "patching", Nodes: "n0", Maintenance: true, StartTime: start, EndTime: start.Add(4 * time.Hour)}}
		},
	} {
		c, j := newCluster(), newJob("lab", "job", 1)
		cause(c, j)
		c.submit(j)
		equal(t, "the first blocker", c.why(j).Blockers[0].Message, want)
	}
}
