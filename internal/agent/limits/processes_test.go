package limits

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

type fakeProcesses struct {
	uses    []cgroup.ProcessUse
	refused int64
}

func (p *fakeProcesses) ProcessUses() []cgroup.ProcessUse {
	return append([]cgroup.ProcessUse{}, p.uses...)
}
func (p *fakeProcesses) RefusedForks() int64 { return p.refused }

func (p *fakeProcesses) Processes() (sum int64) {
	for _, use := range p.uses {
		sum += use.Used
	}
	return sum
}

func TestTheTaskWithTheMostProcessesOverItsShareGoes(t *testing.T) {
	type task struct{ used, cpuMilli int64 }
	crowd := make([]task, 71)
	for i := range crowd {
		crowd[i] = task{10, 10}
	}
	for name, c := range map[string]struct {
		tasks []task
		want  string
	}{
		"none while there is room":       {[]task{{600, 100}, {100, 100}}, ""},
		"not the largest":                {[]task{{500, 3000}, {210, 500}}, "1"},
		"on a node that offers more CPU": {[]task{{240, 4000}, {250, 4000}, {230, 4000}}, "1"},
		"as many as it takes":            {[]task{{99, 1}, {100, 1}, {610, 3990}}, "1 0"},
		"none of a crowd of small ones":  {crowd, ""},
	} {
		pool := &fakeProcesses{}
		g := NewProcessGuard(pool, Processes{Pool: 800}, 4000)
		var evicted []string
		for i, task := range c.tasks {
			group := strconv.Itoa(i)
			pool.uses = append(pool.uses, cgroup.ProcessUse{Group: group, Used: task.used, CPUMilli: task.cpuMilli})
			g.Add(group, &Task{EvictForProcesses: func(_, _ int64) { evicted = append(evicted, group) }})
		}
		for range 3 { // The victims are slow to end.
			g.look(time.Now())
		}
		if got := strings.Join(evicted, " "); got != c.want {
			t.Errorf("%s: evicted %q, want %q", name, got, c.want)
		}
	}
}

func TestARefusalByThePoolExplainsFailuresForAMoment(t *testing.T) {
	pool := &fakeProcesses{refused: 5}
	g := NewProcessGuard(pool, Processes{Pool: 800}, 4000)
	now := time.Now()
	if g.JustRefused(now) {
		t.Error("refusals from before the guard's start count")
	}
	pool.refused++
	if !g.JustRefused(now) || g.JustRefused(now.Add(blameWindow)) {
		t.Error("the refusal should explain a failure now, and none later")
	}
}
