package workdisk

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/shared/diskspace"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// simulation is a disk on which time passes only in step.
type simulation struct {
	t       *testing.T
	watch   *Watch
	now     time.Time
	total   int64
	held    map[string]int64 // by task, and under "" what lies outside Candor
	ends    map[string]func()
	evicted []string
	counts  int
}

func simulate(t *testing.T, total int64) *simulation {
	watch, err := New(t.TempDir(), func() bool { return false })
	if err != nil {
		t.Fatal(err)
	}
	s := &simulation{t: t, watch: watch, now: time.Now(), total: total, held: map[string]int64{}, ends: map[string]func(){}}
	watch.measure = func(string) (diskspace.Disk, bool) { return diskspace.Disk{Total: total, Free: s.free()}, true }
	return s
}

func (s *simulation) free() int64 {
	free := s.total
	for _, held := range s.held {
		free -= held
	}
	return free
}

// step has a task, which begins if it is new, write as much as fits. Then a second passes.
func (s *simulation) step(name string, size int64) {
	if name != "" && s.ends[name] == nil {
		s.ends[name] = s.watch.Add(Task{
			Count: func(_ context.Context, counter *diskspace.Counter) {
				s.counts++
				counter.Bytes += s.held[name]
			},
			Evict: func(string, bool) { s.evicted = append(s.evicted, name) },
		})
	}
	if !slices.Contains(s.evicted, name) {
		s.held[name] += min(size, s.free())
	}
	s.now = s.now.Add(time.Second)
	s.watch.look(s.t.Context(), s.now)
}

// settle lets time pass, first while the evicted tasks' files are still there, and then without them.
func (s *simulation) settle() {
	for range 10 {
		s.step("", 0)
	}
	for _, name := range s.evicted {
		delete(s.held, name)
		s.ends[name]()
	}
	for range 60 {
		s.step("", 0)
	}
}

func TestWhichTaskGoesWhenTheDiskRunsShort(t *testing.T) {
	type write struct {
		task  string
		size  int64
		times int
	}
	for name, c := range map[string]struct {
		total    int64
		writes   []write
		want     []string
		fillsNot bool
	}{
		"a tiny disk fills at once":        {total: 20 * mib, writes: []write{{"small", mib, 1}, {"hog", gib, 1}}, want: []string{"hog"}},
		"a runaway goes before it is full": {total: 2000 * gib, writes: []write{{"hog", gib, 3000}}, want: []string{"hog"}, fillsNot: true},
		"a runaway beside a larger task":   {total: 2000 * gib, writes: []write{{"large", 1500 * gib, 1}, {"hog", gib, 600}}, want: []string{"hog"}, fillsNot: true},
		"the later task took the rest":     {total: 250 * mib, writes: []write{{"large", 150 * mib, 1}, {"hog", gib, 1}}, want: []string{"hog"}},
		"a newcomer took the last bit":     {total: 250 * mib, writes: []write{{"hog", 247 * mib, 1}, {"small", gib, 1}}, want: []string{"hog"}},
		"a low disk and a task at rest":    {total: 2000 * gib, writes: []write{{"large", 1998 * gib, 1}, {"small", mib, 500}}},
		"something else fills it":          {total: 250 * mib, writes: []write{{"small", 20 * mib, 1}, {"", 5 * mib, 60}}},
		"it was all but full before":       {total: 250 * mib, writes: []write{{"", 248 * mib, 1}, {"small", gib, 1}}},
		"it was low, and a task fills it":  {total: 2000 * gib, writes: []write{{"", 1997 * gib, 1}, {"hog", gib, 5}}, want: []string{"hog"}},
	} {
		s := simulate(t, c.total)
		for _, w := range c.writes {
			for range w.times {
				s.step(w.task, w.size)
			}
		}
		if c.fillsNot && s.free() < gib {
			t.Errorf("%s: only %d bytes were left", name, s.free())
		}
		s.settle()
		if !slices.Equal(s.evicted, c.want) {
			t.Errorf("%s: evicted %v, want %v", name, s.evicted, c.want)
		}
	}
}

func TestFoldersAreWalkedOnlyWhenRoomIsShortAndShrinks(t *testing.T) {
	s := simulate(t, 2000*gib)
	s.step("task", 1990*gib)
	s.settle()
	if s.counts != 0 {
		t.Errorf("a disk with room was walked %d times", s.counts)
	}
	s.step("task", 7*gib)
	s.settle()
	if s.counts != 1 {
		t.Errorf("a disk that stayed low was walked %d times, want once", s.counts)
	}
}
