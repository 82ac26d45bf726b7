package fakecompute_test

import (
	"os"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/fakecompute"
)

func load(text string) (fakecompute.World, error) {
	world, err := fakecompute.ReadWorld(strings.NewReader(text))
	if err == nil {
		_, err = fakecompute.New(world, fakecompute.Options{})
	}
	return world, err
}

func TestTheManualsWorldLoadsHoweverItIsSaved(t *testing.T) {
	_, text, _ := strings.Cut(string(must(os.ReadFile("../../docs/fake-compute.md"))), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	want := must(load(text))
	equal(t, "faults", len(want.Faults), 3)
	for name, variant := range map[string]string{
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":             "\uFEFF" + text,
		"snake_case":      strings.ReplaceAll(text, "machineType", "machine_type"),
		"capitals":        strings.ReplaceAll(text, "quotas", "Quotas"),
		"trailing commas": strings.ReplaceAll(text, "}\n", ",}\n"),
		"document marks":  "---\n" + text + "---\n",
	} {
		equal(t, name, must(load(variant)), want)
	}
}

func TestBadWorldsNameTheirMistake(t *testing.T) {
	for text, want := range map[string]string{
		"\nquota: []": `line 2: the top level has no key "quota"`,
		"quotas: [{region: us-east1, metric: CPUS}]":                          "quotas[0] needs limit",
		"quotas: [{region: us-east1, metric: CPU, limit: 1}]":                 `quotas[0]: metric "CPU" is not one of`,
		"quotas: [{region: us-east1, metric: CPUS, limit: 1.5}]":              "limit must be a whole number",
		"quotas: [{metric: CPUS, limit: 1}]":                                  "needs a region",
		"faults: [{preemptAfter: 2}]":                                         "a duration such as 2s",
		"faults: [{reboot: setup, neverBoots: true}]":                         "exactly one of",
		"faults: [{method: vms.get, error: BACKEND_ERROR}]":                   "matches none of",
		"instances: [{name: a, zone: us-east1-b, machineType: huge}]":         "instances[0]: ",
		"reservations: [{name: r, zone: x, machineType: e2-small, count: 1}]": "Unknown zone",
		"disks: [{name: d, zone: us-east1-b, files: {../outside: text}}]":     "a path inside the disk",
		"pageSize: 1\npage_size: 2":                                           "already defined",
		"pageSize: 1\n---\npageSize: 2":                                       "a second document",
		"#" + strings.Repeat("x", 4<<20):                                      "limit of 4 MiB",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.70q: got %v, want %q", text, err, want)
		}
	}
}
