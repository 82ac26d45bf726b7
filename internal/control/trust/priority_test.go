package trust

import (
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestANonAdminsPriorityIsCappedByEachOfTheJobsQueues(t *testing.T) {
	config := &model.ClusterConfig{Queues: []model.Queue{
		{Name: "plain"},
		{Name: "capped", MaxPriority: new(50)},
		{Name: "flat", MaxPriority: new(0)},
		{Name: "evicting", Preemption: true},
		{Name: "chosen", Preemption: true, MaxPriority: new(70)},
	}}
	for _, c := range []struct {
		queues []string
		limit  int
		setBy  string
	}{
		{[]string{"plain"}, 99, ""},
		{[]string{"capped"}, 50, "capped"},
		{[]string{"flat"}, 0, "flat"},
		{[]string{"evicting"}, 99, ""},
		{[]string{"chosen"}, 70, "chosen"},
		{[]string{"plain", "chosen", "capped"}, 50, "capped"},
		{[]string{"capped", "plain"}, 50, "capped"},
	} {
		d := &model.Demand{Queue: c.queues[0], OtherQueues: c.queues[1:], Priority: c.limit}
		if limit, setBy := PriorityCap(d, config); limit != c.limit || setBy != c.setBy {
			t.Errorf("%v: the cap is %d of %q, want %d of %q", c.queues, limit, setBy, c.limit, c.setBy)
		}
		lead := callerOf("lead", Admin, "lab")
		if err := lead.CheckPriority(d, config); err != nil {
			t.Errorf("%v: the cap itself is refused: %v", c.queues, err)
		}
		d.Priority++
		if lead.CheckPriority(d, config) == nil || FirstAdmin().CheckPriority(d, config) != nil {
			t.Errorf("%v: only an admin of the whole cluster should pass the cap", c.queues)
		}
	}
}
