package store

import (
	"slices"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func TestPagesOfTasksHaveEachTaskOnce(t *testing.T) {
	const started, pending = maxTaskWindow + 4, 10
	h := newHistory(t)
	h.addJob(1, started, pending)
	h.exec(`UPDATE attempts SET state = 'FAILED' WHERE number = 1 AND task IN (0, 3, 4095, 4096)`)
	h.exec(`DELETE FROM attempts WHERE task = 5 OR task = 7 AND number = 1`)
	h.exec(`UPDATE job_states SET dropped = '{5, 4101}', pending = pending - 1, unexecuted = 1`)

	name := model.JobName{Project: "p", Location: "l", ID: "1"}
	for state, want := range map[model.TaskState][]int{
		model.TaskFailed:     {0, 3, 4095, 4096},
		model.TaskUnexecuted: {5, 4101},
		model.TaskPending:    {7, 4100, 4102, 4103, 4104, 4105, 4106, 4107, 4108, 4109},
		model.TaskRunning:    nil,
	} {
		for _, limit := range []int{1, 3, 1000} {
			var got []int
			q := TaskQuery{Job: name, States: []model.TaskState{state}, Limit: limit}
			for {
				_, tasks, err := h.Tasks(t.Context(), q)
				if err != nil || len(tasks) > limit {
					t.Fatalf("got %d tasks for the limit %d, and %v", len(tasks), limit, err)
				}
				for _, task := range tasks {
					got = append(got, task.Index)
					if state == model.TaskFailed && len(task.Attempts) != 2 {
						t.Errorf("task %d has %d attempts", task.Index, len(task.Attempts))
					}
				}
				if len(tasks) < limit {
					break
				}
				q.From = got[len(got)-1] + 1
			}
			if !slices.Equal(got, want) {
				t.Errorf("in pages of %d, the %s tasks are %v, not %v", limit, state, got, want)
			}
		}

		var all []model.TaskState
		if _, err := h.TaskStates(t.Context(), 1, func(task *Task) { all = append(all, task.State) }); err != nil || len(all) != started+pending {
			t.Fatalf("got %d states and %v", len(all), err)
		}
		for index, got := range all {
			if (got == state) != slices.Contains(want, index) {
				t.Errorf("task %d is %s", index, got)
			}
		}
	}
}
