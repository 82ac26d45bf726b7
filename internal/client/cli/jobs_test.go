package cli

import (
	"fmt"
	"net/http"
	"testing"
)

func answersWith(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }
}

const firstPageOfJobs = `{"jobs": [{"number": 3, "uid": "c", "name": "jobs/c", "state": "QUEUED", "reason": "HELD"}], "nextPageToken": "more"}`

func TestPagesOfJobsBecomeOneTableWithTheNewestLast(t *testing.T) {
	server := newStub(t, answersWith(firstPageOfJobs),
		answersWith(`{"jobs": [{"number": 2, "uid": "b", "name": "jobs/b", "state": "RUNNING"}, {"number": 1, "uid": "a", "name": "jobs/a", "state": "FAILED"}]}`+"\n"))
	code, out := runIn(t, t.TempDir(), "jobs", "--url", server.url)
	const want = `NUMBER  JOB  STATE    SUCCEEDED  RUNNING  FAILED  CREATED  TIME  REASON
1       a    FAILED   0/0        0        0       -        -     -
2       b    RUNNING  0/0        0        0       -        -     -
3       c    QUEUED   0/0        0        0       -        -     HELD
`
	if code != 0 || out != want {
		t.Errorf("exit %d with\n%s", code, out)
	}
}

func TestAPartOfTheJobsIsNeverShownAsAll(t *testing.T) {
	for _, second := range []http.HandlerFunc{hangsUp, answersWith(`{"jobs": [{"number": "two"}], "nextPageToken": "endless"}`), answersWith(`{"jobs": []} x`)} {
		server := newStub(t, answersWith(firstPageOfJobs), second)
		if code, out := runIn(t, t.TempDir(), "jobs", "--url", server.url); code == 0 || out != "" {
			t.Errorf("exit %d with %q", code, out)
		}
	}
}

func TestThePageTokenIsFoundWithoutDecodingTheJobs(t *testing.T) {
	for body, want := range map[string]string{
		`{"jobs":[],"nextPageToken":"abc"}`:                                     "abc",
		`{"nextPageToken": "abc", "jobs": [{"reason": "\"nextPageToken\":1"}]}`: "abc",
		`{"jobs":[{"reason":"\"nextPageToken\":\"abc\""}]}`:                     "",
	} {
		if got, err := nextPageToken([]byte(body)); got != want || err != nil {
			t.Errorf("%s has the token %q, want %q: %v", body, got, want, err)
		}
	}
}
