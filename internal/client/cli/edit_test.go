package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
)

// shellWords has a real shell split a command line.
func shellWords(t *testing.T, line string) []string {
	t.Helper()
	out, err := exec.Command("sh", "-c", `candor() { printf '%s\0' "$@"; }; `+line).Output()
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// runEdit runs a command line, and returns the edits that it has sent.
func runEdit(t *testing.T, line string) (sent []model.ClusterEdit, code int, stderr string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var edit model.ClusterEdit
		if err := json.NewDecoder(r.Body).Decode(&edit); err != nil || r.URL.Path != "/candor/v1/cluster:edit" {
			t.Errorf("%s: %v", r.URL.Path, err)
		}
		sent = append(sent, edit)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"message": "done"}`)
	}))
	t.Setenv("CANDOR_URL", server.URL)
	t.Setenv("CANDOR_TOKEN", "token")
	t.Setenv("CANDOR_DATA_DIR", t.TempDir())
	t.Setenv("CANDOR_PROJECT", "the-admins-own")
	var messages strings.Builder
	code = (&app{screen: newScreen(io.Discard, &messages)}).main(shellWords(t, line))
	server.Close() // It waits for the handler.
	return sent, code, messages.String()
}

func TestAnEditsCommandMakesThatEdit(t *testing.T) {
	setQueue := func(edit model.QueueEdit) model.ClusterEdit {
		edit.Name = "gpu"
		return model.ClusterEdit{SetQueue: &edit}
	}
	timeLimit := func(d time.Duration) model.ClusterEdit {
		return setQueue(model.QueueEdit{MaxRunDuration: new(model.Duration(d))})
	}
	allow := func(list, value string) model.ClusterEdit {
		return model.ClusterEdit{Allow: &model.AllowEdit{Project: "lab", List: list, Value: value}}
	}
	for line, edit := range map[string]model.ClusterEdit{
		"queue open gpu":  {OpenQueue: "gpu"},
		"queue close gpu": {CloseQueue: "gpu"},

		"queue set gpu --limit cpus=0.5 --limit memoryMib=1000000000000": setQueue(model.QueueEdit{Limits: map[string]float64{"cpus": 0.5, "memoryMib": 1e12}}),
		"queue set gpu --no-limit cpus --no-node-selector a/b":           setQueue(model.QueueEdit{NoLimits: []string{"cpus"}, NoNodeSelector: []string{"a/b"}}),

		"queue set gpu --nodes ''":                 setQueue(model.QueueEdit{Nodes: new("")}),
		"queue set gpu --nodes 'n[1-4],x'":         setQueue(model.QueueEdit{Nodes: new("n[1-4],x")}),
		"queue set gpu --max-run-duration 0":       timeLimit(0),
		"queue set gpu --max-run-duration 48h":     timeLimit(48 * time.Hour),
		"queue set gpu --max-run-duration 24h59m":  timeLimit(25*time.Hour - time.Minute),
		"queue set gpu --max-run-duration 1h0m10s": timeLimit(time.Hour + 10*time.Second),
		"queue set gpu --max-run-duration 12.5s":   timeLimit(12500 * time.Millisecond),
		"queue set gpu --max-run-duration 250us":   timeLimit(250 * time.Microsecond),

		"quota set CPUS 0 --project default --location local": {SetQuota: &model.QuotaEdit{Project: "default", Location: "local", Metric: "CPUS"}},
		"reservation share h100 lab":                          {ShareReservation: &model.ReservationEdit{Name: "h100", Project: "lab"}},

		"project allow lab containerRoot":             allow("containerRoot", ""),
		"project allow lab buckets '*'":               allow("buckets", "*"),
		"project allow -- lab secrets -key":           allow("secrets", "-key"),
		`project allow lab hostPaths '/a $b'"'"'; c'`: allow("hostPaths", "/a $b'; c"),
	} {
		if got := edit.Command(); got != "candor "+line {
			t.Errorf("the command is %q, want candor %s", got, line)
		}
		sent, code, stderr := runEdit(t, edit.Command())
		if diff := cmp.Diff([]model.ClusterEdit{edit}, sent); diff != "" || code != 0 {
			t.Errorf("%s: exit %d, %s%s", line, code, stderr, diff)
		}
	}
}

func TestAMalformedEditIsNotSent(t *testing.T) {
	for line, want := range map[string]string{
		"queue":                                 "close, open, set; `candor queues` lists the queues",
		"project":                               "one of these commands: allow\n",
		"queue open ''":                         `NAME cannot be ""`,
		"queue set gpu":                         "say what to change",
		"queue set gpu --limit cpus":            "takes KEY=N",
		"queue set gpu --limit memoryMib=4G":    "takes KEY=N",
		"queue set gpu --limit a=1 --limit a=2": "names a twice",
		"queue set gpu --max-run-duration 90":   "has no unit",
		"queue set gpu --max-run-duration ''":   "must be a duration",
		"quota set CPUS NaN":                    "plain number",
		"project allow lab":                     "LIST is missing",
		"project allow lab buckets a b":         `unexpected argument "b"`,
	} {
		sent, code, stderr := runEdit(t, "candor "+line)
		if len(sent) > 0 || code != exitUsage || !strings.Contains(stderr, want) {
			t.Errorf("%s: sent %v, exit %d, and said %q; want %q", line, sent, code, stderr, want)
		}
	}
}
