package slurm

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/slurmspec"
)

func idsOf(jobs []*job) string { return strings.Join(mapped(jobs, (*job).id), " ") }

func TestUnstartedElementsAreFolded(t *testing.T) {
	for _, c := range []struct {
		array, waiting, abandoned string
		refs                      string
		unfolded                  bool
		want                      string
	}{
		{waiting: "1-99999", want: "3_0 3_[1-99999]"},
		{waiting: "1-4,6-99999", abandoned: "5", want: "3_0 3_[1-4,6-99999] 3_[5]"},
		{array: "10-200008:2", waiting: "1-99999", want: "3_10 3_[12-200008:2]"},
		{array: "1-3,7,20-24", waiting: "1-2,4-8", abandoned: "3", want: "3_1 3_[2-3,20-24] 3_[7]"},
		{array: "1-3,7", waiting: "1-3", unfolded: true, want: "3_1 3_2 3_3 3_7"},
		{array: "10-200008:2", waiting: "1-99999", refs: "3_[10-15]", want: "3_10 3_[12,14]"},
		{array: "10-200008:2", waiting: "1-99999", refs: "3_13,3_14", want: "3_14"},
		{waiting: "1-99999", refs: "3_7,3", want: "3_0 3_[1-99999]"},
		{waiting: "1-99999", refs: "4_7", want: ""},
	} {
		record := &model.JobRecord{Number: 3, Attempts: []model.Attempt{{Task: 0}}, Waiting: c.waiting, Abandoned: c.abandoned}
		request := &jobRequest{JobRequest: &model.JobRequest{TaskCount: 100_000, Parallelism: 100_000}, Slurm: slurmspec.Job{Array: c.array}}
		refs, _ := parseRefs([]string{c.refs})
		jobs := named(new(session).split(nil, record, request), refs)
		if c.unfolded {
			jobs = unfold(jobs)
		}
		if got := idsOf(jobs); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}

func TestAListingThatBreaksOffIsAnError(t *testing.T) {
	const whole = `{"jobs":[{"attempts":[{"task":0},{"task":1}],"number":3,"created":1}],"requests":[{"taskCount":2}]}`
	for length := range len(whole) + 1 {
		response := &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(whole[:length]))}
		_, err := decodeRecords(response, nil)
		if isWhole := length == len(whole); isWhole != (err == nil) {
			t.Errorf("%s gave %v", whole[:length], err)
		}
	}
}

func TestAnElementOfSeveralNodesIsListedOnce(t *testing.T) {
	stopped := &model.Outcome{Stopped: model.StopGang}
	record := &model.JobRecord{
		Number: 3,
		Attempts: []model.Attempt{
			{Task: 0, Outcome: &model.Outcome{Cause: model.CauseExitCode}}, {Task: 1, Outcome: stopped},
			{Task: 3},
			{Task: 4, Outcome: &model.Outcome{}},
		},
		Stopping: []int{3}, Waiting: "2,5-9", Abandoned: "10-13", Missed: "12-13",
	}
	request := &jobRequest{JobRequest: &model.JobRequest{TaskCount: 14, Gang: 2, GangSize: 2}, Slurm: slurmspec.Job{Name: "x", Array: "10-70:10"}}
	rows := mapped(new(session).split(nil, record, request), func(j *job) string { return j.id() + " " + j.shortState() })
	const want = "3_10 F, 3_20 CG, 3_30 PD, 3_[40,50] PD, 3_[70] DL, 3_[60] CA"
	if got := strings.Join(rows, ", "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
