package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	fastjson "github.com/segmentio/encoding/json"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/view"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/openapi/client"
)

func (a *app) tasksCommand() *cobra.Command {
	var states []string
	var everyAttempt bool
	cmd := a.jobCommand("tasks JOB", "List a job's tasks, with what each used beside what it asked for", func(ctx context.Context, job jobRef) error {
		summary, err := a.poll(ctx, job, nil, 0)
		if err != nil {
			return err
		}
		tasks, err := a.findTasks(ctx, job, summary, inGooglesStates(states))
		if err != nil {
			return err
		}
		list := view.TaskList{Defaults: summary.Defaults, Tasks: tasks}
		if err := a.addAttempts(ctx, job, &list); err != nil {
			return err
		}
		list.Tasks = slices.DeleteFunc(list.Tasks, func(t view.Task) bool { return !job.covers(t.Index) || !a.isWanted(t, states) })
		if a.json {
			return a.printTasksJSON(list)
		}
		list.Elements, err = a.elementNames(ctx, job)
		if err != nil {
			return err
		}
		return a.print(view.Tasks(list, everyAttempt, time.Now()))
	})
	addStateFlag(cmd, &states, "pending", "assigned", "running", "succeeded", "failed", "cancelled", "unexecuted")
	cmd.Flags().BoolVar(&everyAttempt, "attempts", false, "list every attempt, not only each task's latest")
	return a.withJSONFlag(cmd)
}

// findTasks returns the tasks that are in some states, or all, in the order of their indexes.
func (a *app) findTasks(ctx context.Context, job jobRef, summary client.JobSummary, states []string) ([]view.Task, error) {
	if a.json || len(states) > 0 {
		return a.listTasks(ctx, job, withStates("", states))
	}
	// The table needs only each task's state. Those come in one short answer, while the
	// list of tasks would spell out every event.
	all, err := client.Decode[client.TaskStates](a.api.GetTaskStates(ctx, job.project, job.location, job.id))
	if err != nil {
		return nil, err
	}
	if all.Version < summary.Version { // the server has answered from an earlier reading
		return a.listTasks(ctx, job, "")
	}
	return tasksOfRuns(all.Runs, view.Total(summary.Tasks))
}

// stateRun is one run of tasks in the same state, such as S12.
var stateRun = lazyregexp.New(`([A-Z])(\d{1,7})`)

var statesByLetter = map[string]client.TaskState{
	"P": client.TaskStatePending, "A": client.TaskStateAssigned, "R": client.TaskStateRunning,
	"S": client.TaskStateSucceeded, "F": client.TaskStateFailed, "U": client.TaskStateUnexecuted,
}

// tasksOfRuns makes tasks that have only an index and a state.
func tasksOfRuns(runs string, total int) ([]view.Task, error) {
	tasks := make([]view.Task, 0, total)
	for _, run := range stateRun.FindAllStringSubmatch(runs, -1) {
		state, known := statesByLetter[run[1]]
		if !known {
			return nil, fmt.Errorf("the server has sent the unknown task state %s", run[1])
		}
		length, _ := strconv.Atoi(run[2]) // the pattern allows only digits
		for range length {
			task := view.Task{Index: len(tasks)}
			task.Status.State = state
			tasks = append(tasks, task)
		}
	}
	if len(tasks) != total {
		return nil, fmt.Errorf("the server has sent the states of %d tasks, but the job has %d", len(tasks), total)
	}
	return tasks, nil
}

func (a *app) listTasks(ctx context.Context, job jobRef, filter string) ([]view.Task, error) {
	tasks := []view.Task{}
	params := &client.ListTasksParams{Filter: optional(filter), PageSize: new(maxPage)}
	for {
		page, err := decodeTaskPage[client.TaskPage](a.api.ListTasks(ctx, job.project, job.location, job.id, "group0", params))
		if err != nil {
			return nil, err
		}
		for _, task := range page.Tasks {
			index, err := strconv.Atoi(path.Base(task.Name))
			if err != nil {
				return nil, fmt.Errorf("the task %q has no index", task.Name)
			}
			if !a.json {
				task.Status.StatusEvents = nil // they are most of a task's bytes, and the table does not show them
			}
			tasks = append(tasks, view.Task{Task: task, Index: index, Attempts: []client.Attempt{}})
		}
		if page.NextPageToken == "" {
			return tasks, nil
		}
		params.PageToken = &page.NextPageToken
	}
}

// addAttempts gives each task of a list its attempts. Both come in the order of the tasks' indexes.
func (a *app) addAttempts(ctx context.Context, job jobRef, list *view.TaskList) error {
	remaining := list.Tasks
	params := &client.ListAttemptsParams{Task: job.task, PageSize: new(maxPage)}
	if job.peers > 0 { // The route takes one task or all.
		params.Task = nil
	}
	for {
		page, err := decodeTaskPage[client.AttemptPage](a.api.ListAttempts(ctx, job.project, job.location, job.id, params))
		if err != nil {
			return err
		}
		list.Request = page.Request
		for _, attempt := range page.Attempts {
			for len(remaining) > 0 && remaining[0].Index < attempt.Task {
				remaining = remaining[1:]
			}
			if len(remaining) > 0 && remaining[0].Index == attempt.Task {
				remaining[0].Attempts = append(remaining[0].Attempts, attempt)
			}
		}
		if page.NextPageToken == "" || len(remaining) == 0 {
			return nil
		}
		params.PageToken = &page.NextPageToken
	}
}

// decodeTaskPage is a faster client.Decode, since decoding is most of the time of a long listing.
func decodeTaskPage[Page any](response *http.Response, err error) (page Page, _ error) {
	body, err := client.Read(response, err)
	if err != nil {
		return page, err
	}
	if err := fastjson.Unmarshal(body, &page); err != nil {
		return page, fmt.Errorf("read the server's answer: %w", err)
	}
	return page, nil
}

// printTasksJSON prints what printJSON would, but encodes one task at a time. The whole text can take hundreds of megabytes.
func (a *app) printTasksJSON(list view.TaskList) error {
	if len(list.Tasks) == 0 {
		return a.printJSON(list)
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	printPart := func(before, indent string, value any) error {
		text.Reset()
		text.WriteString(before)
		encoder.SetIndent(indent, "  ")
		if err := encoder.Encode(value); err != nil {
			return err
		}
		return a.screen.write(view.EscapeJSON(bytes.TrimSuffix(text.Bytes(), []byte("\n"))))
	}

	if err := printPart("{\n  \"request\": ", "  ", list.Request); err != nil {
		return err
	}
	if list.Defaults != (client.Defaults{}) {
		if err := printPart(",\n  \"defaults\": ", "  ", list.Defaults); err != nil {
			return err
		}
	}
	before := ",\n  \"tasks\": [\n    "
	for i := range list.Tasks {
		if err := printPart(before, "    ", &list.Tasks[i]); err != nil {
			return err
		}
		before = ",\n    "
	}
	return a.screen.write([]byte("\n  ]\n}\n"))
}
