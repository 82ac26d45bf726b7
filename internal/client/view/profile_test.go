package view

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/profile"
	"github.com/candor-batch/candor/openapi/client"
)

func TestAProfileHasTheAttemptsFiguresAndCallsADefaultADefault(t *testing.T) {
	attempts := map[int]client.Attempt{0: {Usage: client.Usage{CPUTime: "1s", Elapsed: "2s", PeakMemoryBytes: 300 << 20}}}
	for _, c := range []struct {
		memoryMiB int64
		defaults  client.Defaults
		want      string
	}{
		{64, client.Defaults{}, "CPUs: asked for 2, used 0.50 on average\nMemory: asked for 64MiB, peak 300MiB\n"},
		{1, client.Defaults{}, "Memory: asked for 1MiB,"},
		{2000, client.Defaults{CPU: true, Memory: true}, "CPUs: the default of 2, used 0.50 on average\nMemory: the default of 2GiB,"},
		{1, client.Defaults{Memory: true}, "Memory: no amount was named,"},
	} {
		p := model.Profile{Request: model.Resources{CPUMilli: 2000, MemoryMiB: c.memoryMiB}}
		if got := Profile("job", p, attempts, c.defaults); !strings.Contains(got, c.want) {
			t.Errorf("got\n%s\nwant %q in it", got, c.want)
		}
	}
}

func TestASteadyTransferIsPlottedLevelForTheChosenAttempt(t *testing.T) {
	series := func(attempt int) model.Series {
		rows := [][]float64{{0.1, 0, 0, 0, 0, 1}, {1, 0, 0, 0, 0, 9}, {3, 0, 0, 0, 0, 20}}
		return model.Series{Attempt: attempt, Step: "0", Name: profile.Filesystem, Items: profile.ItemNames(profile.Filesystem), Rows: rows}
	}
	p := model.Profile{Series: []model.Series{series(0), series(1), series(2)}}
	got := Profile("job", p, map[int]client.Attempt{0: {Attempt: 1}}, client.Defaults{})
	if !strings.HasPrefix(got, "task 0, attempt 1, step 0") || strings.Count(got, "███  30MiB in all") != 1 {
		t.Errorf("got\n%s", got)
	}
}
