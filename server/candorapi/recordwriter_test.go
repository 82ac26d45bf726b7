package candorapi

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

func storedAttempt(task int, state model.TaskState) store.Attempt {
	return store.Attempt{Attempt: model.Attempt{Task: task, State: state}}
}

func TestRecordsAreWrittenFromTheirBatches(t *testing.T) {
	job := &store.Job{
		Progress: store.Progress{Number: 1, NextTask: 6, Dropped: []int{2, 8}, Tasks: model.TaskCounts{Pending: 5}},
		Demand:   model.Demand{TaskCount: 10},
	}
	gaveUp := *job
	gaveUp.Tasks.Pending = 0
	first := []store.Attempt{storedAttempt(0, model.TaskSucceeded), storedAttempt(1, model.TaskPending), storedAttempt(2, model.TaskUnexecuted)}
	second := []store.Attempt{storedAttempt(3, model.TaskFailed), storedAttempt(4, model.TaskRunning), storedAttempt(5, model.TaskPending)}
	second[1].Stopping = "CANCELLED"
	steps := []model.JobStep{{ID: "0"}, {ID: "1"}}

	for name, c := range map[string]struct {
		atFirst, atSecond  *store.Job
		waiting, abandoned string
	}{
		"a job with pending tasks":    {job, job, "1,5-7,9", "2,8"},
		"a job that has given up":     {&gaveUp, &gaveUp, "", "1-2,5-9"},
		"a job that gives up halfway": {job, &gaveUp, "1", "2,5-9"},
	} {
		response := httptest.NewRecorder()
		_, err := streamJSON(response, slog.New(slog.DiscardHandler), func(out *jsonStream) error {
			w := newRecordWriter(out, nil)
			defer w.endPage("next")
			return errors.Join(
				w.writeLive(&engine.LiveJob{Number: 7, Name: &model.JobName{}, Demand: &model.Demand{TaskCount: 100_000}, Pending: 100_000}),
				w.Tasks(store.TaskBatch{Job: c.atFirst, From: 0, To: 3, Attempts: first}),
				w.Tasks(store.TaskBatch{Job: c.atSecond, From: 3, To: 10, Attempts: second}),
				w.Steps(steps[:1]), w.Steps(nil), w.Steps(steps[1:]),
				w.EndJob(c.atSecond, nil),
				w.writeLive(&engine.LiveJob{Number: 8, Name: &model.JobName{}, Demand: &model.Demand{TaskCount: 100_000}}),
			)
		})
		if err != nil {
			t.Fatal(err)
		}
		var got model.JobRecords
		if err := json.Unmarshal(response.Body.Bytes(), &got); err != nil {
			t.Fatalf("%s: %v in %s", name, err, response.Body)
		}
		want := model.JobRecords{
			NextPageToken: "next",
			Requests:      []model.JobRequest{{TaskCount: 100_000}, {TaskCount: 10}},
			Jobs: []model.JobRecord{
				{Number: 7, Waiting: "0-99999"},
				{
					Number: 1, Request: 1, Created: job.CreateTime.Unix(), Waiting: c.waiting, Abandoned: c.abandoned, Stopping: []int{4},
					Attempts: []model.Attempt{first[0].Attempt, second[0].Attempt, second[1].Attempt}, Steps: steps,
				},
				{Number: 8, Abandoned: "0-99999"},
			},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestAStreamThatFailsIsNeverTakenForAWholeAnswer(t *testing.T) {
	fetch := func(bytesBeforeFailure int) (status int, err error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, err := streamJSON(w, slog.New(slog.DiscardHandler), func(out *jsonStream) error {
				out.value(strings.Repeat("x", bytesBeforeFailure))
				return errors.New("the database has gone")
			})
			if err != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		defer server.Close()
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil) // the URL is valid
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return response.StatusCode, err
	}
	if status, err := fetch(10); status != http.StatusServiceUnavailable || err != nil {
		t.Errorf("an early failure gave the status %d and %v", status, err)
	}
	if _, err := fetch(2 * streamChunkBytes); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a late failure gave %v", err)
	}
}
