package clusterfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

const fileToEdit = `
queues:
  - {name: main, default: true, weight: 3}
  - {name: gpu, state: down, hidden: true, maxRunDuration: 1h, nodes: "n[1-2]", nodeSelector: {a: x, b: y}, limits: {cpus: 4, nvidia-l4: 2}}
quotas: [{project: lab, metric: NVIDIA_L4_GPUS, limit: 1, hard: true}]
reservations: [{name: kept, project: lab, nodes: n3, sharedWith: [one]}]
projects: [{name: lab, taskUser: lab, allow: {buckets: [reads]}}]
`

// edited applies an edit in JSON to a file, and checks that the configuration which it was given stays as it was.
func edited(t *testing.T, file, editJSON string) (model.ClusterConfig, model.ClusterEditResult, error) {
	t.Helper()
	var edit model.ClusterEdit
	if err := json.Unmarshal([]byte(editJSON), &edit); err != nil {
		t.Fatal(err)
	}
	current := configOf(t, file)
	before := storedForm(current)
	config, result, err := Edit(current, edit)
	if storedForm(current) != before {
		t.Errorf("%s has changed its argument", editJSON)
	}
	return config, result, err
}

func configOf(t *testing.T, file string) model.ClusterConfig {
	t.Helper()
	config, err := Read([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAnEditChangesOnlyWhatItNames(t *testing.T) {
	for _, c := range []struct{ edit, old, new, result string }{
		{`{"openQueue": "gpu"}`, "down", "up", "updated: queue gpu is open"},
		{`{"openQueue": "main"}`, "", "", "unchanged: queue main is open"},
		{`{"openQueue": "old"}`, "quotas:", "  - {name: old}\nquotas:", "created: queue old is open; there was none of this name, so it was made with the defaults"},
		{`{"closeQueue": "main"}`, "weight: 3", "weight: 3, state: down", "updated: queue main is closed: it accepts jobs, but starts none"},
		{`{"setQueue": {"name": "gpu", "limits": {"CPUS": 8.5}}}`, "cpus: 4", "cpus: 8.5", "updated: queue gpu has a limit of 8.5 cpus"},
		{`{"setQueue": {"name": "main", "limits": {"cpus": 0}}}`, "weight: 3", "weight: 3, limits: {cpus: 0}", "updated: queue main has a limit of 0 cpus"},
		{`{"setQueue": {"name": "gpu", "noLimits": ["NVIDIA_L4_GPUS"]}}`, ", nvidia-l4: 2", "", "updated: queue gpu has no limit on nvidia-l4"},
		{`{"setQueue": {"name": "gpu", "maxRunDuration": "5400s"}}`, "1h", "90m", "updated: queue gpu has a time limit of 1h30m"},
		{
			`{"setQueue": {"name": "gpu", "maxRunDuration": "0s", "nodes": "", "noNodeSelector": ["a"]}}`,
			`maxRunDuration: 1h, nodes: "n[1-2]", nodeSelector: {a: x, `, "nodeSelector: {",
			"updated: queue gpu has no time limit, no list of nodes and no a in its nodeSelector",
		},
		{
			`{"setQuota": {"project": "lab", "location": "local", "metric": "nvidia-l4", "limit": 4}}`, "limit: 1", "limit: 4",
			"updated: project lab has a quota of 4 NVIDIA_L4_GPUS in local",
		},
		{
			`{"setQuota": {"project": "lab", "location": "local", "metric": "cpus", "limit": 4}}`, "hard: true}", "hard: true}, {project: lab, metric: CPUS, limit: 4}",
			"created: project lab has a quota of 4 CPUS in local",
		},
		{`{"shareReservation": {"name": "kept", "project": "two"}}`, "[one]", "[one, two]", "updated: project two may use reservation kept"},
		{`{"shareReservation": {"name": "kept", "project": "one"}}`, "", "", "unchanged: project one may use reservation kept"},
		{`{"shareReservation": {"name": "kept", "project": "lab"}}`, "", "", "unchanged: project lab may use reservation kept, which is its own"},
		{`{"allow": {"project": "lab", "list": "buckets", "value": "b/c"}}`, "[reads]", "[reads, b/c]", "updated: project lab has b/c in allow.buckets"},
		{
			`{"allow": {"project": "new", "list": "container-root"}}`, "[reads]}}", "[reads]}}, {name: new, allow: {containerRoot: true}}",
			"created: project new is allowed containerRoot",
		},
	} {
		got, result, err := edited(t, fileToEdit, c.edit)
		want := configOf(t, strings.Replace(fileToEdit, c.old, c.new, 1))
		if err != nil || storedForm(got) != storedForm(want) {
			t.Errorf("%s: %v\n got %s\nwant %s", c.edit, err, storedForm(got), storedForm(want))
		}
		if said := result.Action + ": " + result.Message; said != c.result {
			t.Errorf("%s: got %q, want %q", c.edit, said, c.result)
		}
	}
}

func TestAFaultyEditIsRefused(t *testing.T) {
	for edit, want := range map[string]string{
		`{}`:                                    "exactly one of",
		`{"openQueue": "a", "closeQueue": "a"}`: "exactly one of",
		`{"openQueue": "a b"}`:                  "queue.name: must be",
		`{"closeQueue": "gpus"}`:                `queue "gpus" is not in the cluster file, which has gpu and main`,
		`{"setQueue": {"name": "gpu"}}`:         "names nothing to change",
		`{"setQueue": {"name": "gpu", "limits": {"cpu": 1}}}`:                        "queue.limits.cpu: must be cpus, memoryMib",
		`{"setQueue": {"name": "gpu", "limits": {"cpus": -1}}}`:                      "must be from 0",
		`{"setQueue": {"name": "gpu", "limits": {"cpus": 1}, "noLimits": ["CPUS"]}}`: "is named twice",
		`{"setQueue": {"name": "gpu", "noLimits": ["memoryMib"]}}`:                   `no "memoryMib" in its limits; it has cpus and nvidia-l4`,
		`{"setQueue": {"name": "main", "noNodeSelector": ["a"]}}`:                    `no "a" in its nodeSelector; it has none`,
		`{"setQueue": {"name": "gpu", "maxRunDuration": "-1s"}}`:                     "must be from 0s to 3650d",
		`{"setQueue": {"name": "gpu", "nodes": "n[1-"}}`:                             "must be a host list",
		`{"setQueue": {"name": "gpu", "nodes": "n\u0000"}}`:                          "no control characters",

		`{"setQuota": {"project": "lab", "location": "local", "metric": "DISKS", "limit": 1}}`:        "quota.metric: must be CPUS",
		`{"setQuota": {"project": "-", "location": "local", "metric": "CPUS", "limit": 1}}`:           "quota.project: must be",
		`{"setQuota": {"project": "lab", "location": "local", "metric": "MEMORY_MIB", "limit": 0.5}}`: "must be a multiple of 1",

		`{"shareReservation": {"name": "x", "project": "two"}}`:                                                        "which has kept",
		`{"shareReservation": {"name": "kept", "project": "Two"}}`:                                                     "project: must be",
		`{"allow": {"project": "lab", "list": "bucket", "value": "b"}}`:                                                `no field "bucket"; choose buckets, secrets`,
		`{"allow": {"project": "lab", "list": "buckets"}}`:                                                             "needs a value: BUCKET",
		`{"allow": {"project": "lab", "list": "buckets", "value": "gs://b"}}`:                                          "without gs://",
		`{"allow": {"project": "lab", "list": "hostPaths", "value": "/a\u0000"}}`:                                      "no control characters",
		`{"allow": {"project": "lab", "list": "privileged", "value": "false"}}`:                                        "takes no value",
		`{"allow": {"project": "lab", "list": "hostPaths", "value": "/` + strings.Repeat("a", maxAllowedBytes) + `"}}`: "limit of 4096 bytes",
	} {
		_, _, err := edited(t, fileToEdit, edit)
		if _, isRefusal := errors.AsType[*model.Error](err); !isRefusal || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %q", edit, err, want)
		}
	}
}

func TestALongListOfNamesSaysHowMuchIsCut(t *testing.T) {
	file := "queues:"
	for i := range 25 {
		file += fmt.Sprintf("\n  - {name: q%02d}", i)
	}
	if _, _, err := edited(t, file, `{"closeQueue": "x"}`); err == nil || !strings.HasSuffix(err.Error(), "q18, q19 and 5 more") {
		t.Errorf("got %v", err)
	}
}
