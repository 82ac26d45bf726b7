package logs

import (
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

func TestBudgets(t *testing.T) {
	config := &model.ClusterConfig{Projects: []model.Project{{Name: "named", MaxLogGiB: 0.5}, {Name: "plain"}}}
	for _, c := range []struct {
		project string
		disk    *Disk
		want    int64
	}{
		{"named", &Disk{total: gib}, gib / 2},
		{"plain", &Disk{total: 8 * gib}, 2 * gib},
		{"unlisted", &Disk{total: 4000 * gib}, 100 * gib},
		{"unlisted", nil, 100 * gib},
	} {
		if got := budget(config, c.project, c.disk); got != c.want {
			t.Errorf("%s on %+v has %d, want %d", c.project, c.disk, got, c.want)
		}
	}
}

func TestTheReserveLeavesOutputOnlyTheRoomOfRemovedOutput(t *testing.T) {
	const reserve = 100
	var room diskRoom
	for i, step := range []struct {
		free, freed int64
		admitted    bool
	}{
		{free: 100, admitted: true},
		{free: 99},
		{free: 110}, // This is within the margin.
		{free: 110, freed: 15, admitted: true},
		{free: 110, admitted: true},
		{free: 110},
		{free: 24, freed: 1000},
		{free: 125, admitted: true},
	} {
		room.observe(step.free, reserve)
		room.reusable += step.freed
		if got := room.take(10); got != step.admitted {
			t.Errorf("step %d, %+v: got %v", i, step, got)
		}
	}
}

func TestOnlyADiskThatStaysFullCutsOutput(t *testing.T) {
	var refusals diskErrors
	start := time.Now()
	for _, step := range []struct {
		second  int
		lasting bool
	}{{0, false}, {10, false}, {40, false}, {50, false}, {60, false}, {70, true}, {71, true}, {100, false}} {
		if got := refusals.add(start.Add(time.Duration(step.second)*time.Second), 1000); got != step.lasting {
			t.Errorf("at second %d: got %v", step.second, got)
		}
	}
}

// A batch of 1,000 bytes is refused every 10 seconds, and some bytes are stored in between.
func TestADiskThatIsFullOnlyAtMomentsCutsNoOutput(t *testing.T) {
	for stored, wantCut := range map[int64]bool{0: true, 999: true, 1000: false} {
		var refusals diskErrors
		start := time.Now()
		isCut := false
		for moment := range 6 {
			isCut = refusals.add(start.Add(time.Duration(moment)*10*time.Second), 1000)
			refusals.addStored(stored)
		}
		if isCut != wantCut {
			t.Errorf("with %d bytes stored between two refusals: got a cut %t, want %t", stored, isCut, wantCut)
		}
	}
}
