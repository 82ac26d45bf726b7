package candorapi

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestAListedSummaryHasTheFieldsOfASingleOne(t *testing.T) {
	at := time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)
	full := model.JobSummary{
		Number: 1, Name: "n", UID: "u", Owner: "<\"é\x01\u2028", State: model.JobFailed, Queue: "q", Priority: 2, Tasks: model.TaskCounts{Failed: 3},
		Defaults: model.Defaults{Memory: true}, CreateTime: at, StartTime: at.Add(time.Second), EndTime: at.Add(time.Hour), Reason: "r", CancelledBy: "c", Version: 4,
	}
	var encoder summaryEncoder
	for _, summary := range []model.JobSummary{full, {}, {StartTime: at}} {
		listed, listedErr := encoder.appendTo(nil, summary)
		single, singleErr := json.Marshal(summary)
		var got, want any
		if err := errors.Join(listedErr, singleErr, json.Unmarshal(listed, &got), json.Unmarshal(single, &want)); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, want) || len(listed) != len(single) {
			t.Errorf("a list has %s, want %s", listed, single)
		}
	}
}
