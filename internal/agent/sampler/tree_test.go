package sampler

import (
	"math"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// seen is a reading of a process, with times in milliseconds from the start of the watch.
type seen struct {
	pid, parent, started int
	own, ofChildren      int
}

// round is one sample. Its processes are listed at one time, and read from then until another.
type round struct {
	listed, until int
	processes     []seen
	unlisted      int // a process that lives but is missed
}

func at(ms int, processes ...seen) round { return round{listed: ms, until: ms, processes: processes} }

func TestOneBusyCoreNeverShowsAsMore(t *testing.T) {
	root := func(own, ofChildren int) seen { return seen{pid: 1, own: own, ofChildren: ofChildren} }
	child := func(own int) seen { return seen{pid: 2, parent: 1, own: own} }
	daemon := func(own int) seen { return seen{pid: 3, own: own} }
	idle := root(0, 0)
	for name, c := range map[string]struct {
		rounds      []round
		percentages []float64
		totalMillis int64
	}{
		"steady": {[]round{at(200, root(200, 0)), at(400, root(400, 0))}, []float64{100, 100}, 400},
		"read long after the listing": {
			[]round{at(200, root(200, 0)), {listed: 400, until: 600, processes: []seen{root(600, 0)}}, at(800, root(800, 0))}, []float64{100, 100, 50}, 800,
		},
		"started before its watch": {[]round{at(100, seen{pid: 1, started: -300, own: 400})}, []float64{100}, 400},
		"found late":               {[]round{at(200, idle), at(400, idle, daemon(400)), at(600, idle, daemon(600))}, []float64{0, 100, 100}, 600},
		"missed once": {
			[]round{at(200, idle, child(200)), {listed: 400, until: 400, processes: []seen{idle}, unlisted: 2}, at(600, idle, child(600))}, []float64{100, 0, 100}, 600,
		},
		"a child is reaped": {[]round{at(200, idle, child(200)), at(400, root(100, 300))}, []float64{100, 100}, 400},
		"a child is reaped just after its parent was read": {
			[]round{at(1000, idle, child(1000)), at(1200, idle), at(1400, root(0, 1200))}, []float64{100, 0, 100}, 1200,
		},
		"a daemon ends": {[]round{at(200, idle, daemon(200)), at(400, root(0, 200))}, []float64{100, 100}, 400},
		"a child that nobody waits for ends": {
			[]round{at(200, idle, child(200)), at(400, idle), at(600, idle), at(800, root(0, 200))}, []float64{100, 0, 0, 100}, 400,
		},
		"an id is reused":                        {[]round{at(200, idle, daemon(200)), at(400, idle, seen{pid: 3, started: 300, own: 100})}, []float64{100, 50}, 300},
		"a tick falls between two close samples": {[]round{at(195, root(0, 190)), at(200, root(0, 200))}, []float64{97, 100}, 200},
	} {
		began := time.Now()
		moment := func(ms int) time.Time { return began.Add(time.Duration(ms) * time.Millisecond) }
		tr := tree{listed: began, sampled: began}
		var percentages []float64
		for _, r := range c.rounds {
			var processes []process
			for _, s := range r.processes {
				p := process{pid: s.pid, parent: s.parent, startTick: int64(s.started), started: moment(s.started), threads: 8, readFrom: moment(r.listed), readUntil: moment(r.until)}
				p.counters[cpuOwn] = int64(s.own) * 1e6
				p.counters[cpuOfChildren] = int64(s.ofChildren) * 1e6
				processes = append(processes, p)
			}
			_, cores := tr.advance(processes, moment(r.listed), moment(r.until), func(pid int) bool { return pid == r.unlisted })
			percentages = append(percentages, math.Round(100*cores))
		}
		if total := tr.total.cpuTime().Milliseconds(); !slices.Equal(percentages, c.percentages) || total != c.totalMillis {
			t.Errorf("%s: %v%% and %d ms in all, want %v%% and %d ms", name, percentages, total, c.percentages, c.totalMillis)
		}
	}
}

func TestALateWatchAndALateRoundShowOneCore(t *testing.T) {
	busy := exec.Command("sh", "-c", "while :; do :; done")
	if err := busy.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = busy.Process.Kill()
		_ = busy.Wait()
	}()
	work := func() {
		until := cpuClock(busy.Process.Pid) + int64(100*time.Millisecond)
		for cpuClock(busy.Process.Pid) < until {
			time.Sleep(time.Millisecond)
		}
	}

	work()
	s := New("/")
	var data []float64
	w := s.Meter(func(model.Usage) {}).Watch(Target{PID: busy.Process.Pid, Profile: "task", Report: func(p *agentproto.Samples) { data = append(data, p.Data...) }})
	for range 3 {
		w.due = time.Now()
		s.sampleDue(t.Context(), w.due)
		w.due = time.Now()
		work() // The round waits this long for the lock.
		s.sampleDue(t.Context(), w.due)
	}
	w.End(model.Usage{})
	rows := slices.Collect(slices.Chunk(data, len(profile.Items[profile.Tasks])))
	for _, row := range rows {
		if percent := row[profile.CPUUtilization]; percent > 101 {
			t.Errorf("one thread shows as %v%% after %v s", percent, row[profile.Elapsed])
		}
	}
	if len(rows) != 6 || rows[0][profile.CPUUtilization] == 0 {
		t.Errorf("the rows are %v, want six with a busy first one", rows)
	}
}
