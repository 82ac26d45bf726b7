package clusterfile

import (
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestANodeIsInOneReservationAtATime(t *testing.T) {
	const morning = "{name: Course_1, nodes: n1, startTime: 2027-02-01T08:00:00Z, endTime: 2027-02-01T12:00:00Z}"
	for other, overlaps := range map[string]bool{
		"":                                true,
		"startTime: 2027-02-01T11:59:00Z": true,
		"endTime: 2027-02-01T08:01:00Z":   true,
		"startTime: 2027-02-01T12:00:00Z": false,
		"endTime: 2027-02-01T08:00:00Z":   false,
		"maintenance: true":               false,
	} {
		second := "{name: b, nodes: 'n[1-2]', " + other + "}"
		if _, err := Read([]byte("reservations: [" + morning + ", " + second + "]")); (err != nil) != overlaps {
			t.Errorf("in one file, %q: %v", other, err)
		}
		if _, _, err := Merge(mustRead(t, "reservations: "+morning), mustRead(t, "reservations: "+second)); (err != nil) != overlaps {
			t.Errorf("in two files, %q: %v", other, err)
		}
	}
}

func TestMistakesInWindowsAndShares(t *testing.T) {
	for text, says := range map[string]string{
		"reservations: {name: a, nodes: n, startTime: 2027-02-01T08:00:00Z, endTime: 2027-02-01T08:00:00Z}": "after startTime",
		"reservations: {name: a, nodes: n, maintenance: true, sharedWith: p}":                               "leave out sharedWith",
		"reservations: {name: No_Reservation, nodes: n}":                                                    "choose another name",
		"queues: {name: a, maxPriority: 100}":                                                               "from 0 to 99",
		"queues: {name: a, defaultMemoryMibPerCpu: -1}":                                                     "from 0",
		"fairShareHalfLife: 0": "at least 1s",
	} {
		_, err := Read([]byte(text))
		if got := problemsOf(t, err); len(got) != 1 || !strings.Contains(got[0].Message, says) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestTheHalfLifeStaysUntilAFileNamesIt(t *testing.T) {
	var config model.ClusterConfig
	for _, text := range []string{"fairShareHalfLife: 2d", "queues: {name: a}"} {
		merged, changes, err := Merge(config, mustRead(t, text))
		if err != nil || len(changes) != 1 || merged.FairShareHalfLife != model.Duration(48*time.Hour) {
			t.Fatalf("%s: got %v, %v, %v", text, merged.FairShareHalfLife, changes, err)
		}
		config = merged
	}
}

func mustRead(t *testing.T, text string) model.ClusterConfig {
	t.Helper()
	config, err := Read([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return config
}
