package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestRunsOfStatesBecomeTasks(t *testing.T) {
	tasks, err := tasksOfRuns("S2F1R1A1U1P1", 7)
	var got []string
	for _, task := range tasks {
		got = append(got, fmt.Sprintf("%d:%s", task.Index, task.Status.State))
	}
	const want = "0:SUCCEEDED 1:SUCCEEDED 2:FAILED 3:RUNNING 4:ASSIGNED 5:UNEXECUTED 6:PENDING"
	if strings.Join(got, " ") != want || err != nil {
		t.Errorf("got %q and %v", got, err)
	}
	for _, runs := range []string{"", "S6", "S8", "X7"} {
		if _, err := tasksOfRuns(runs, 7); err == nil {
			t.Errorf("%q was taken for seven tasks", runs)
		}
	}
}
