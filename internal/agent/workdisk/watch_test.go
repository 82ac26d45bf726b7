package workdisk

import (
	"context"
	"slices"
	"strings"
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
	wroteAt map[string]time.Time
	names   []string // of the tasks, each at the index that is its process id and its file's inode
	ends    map[string]func()
	evicted []string
	counts  int
}

func simulate(t *testing.T, total int64) *simulation {
	watch, err := New(t.TempDir(), func() bool { return false }, func() int { return -1 })
	if err != nil {
		t.Fatal(err)
	}
	s := &simulation{t: t, watch: watch, now: time.Now(), total: total, held: map[string]int64{}, ends: map[string]func(){}}
	watch.measure = func(string) (diskspace.Disk, bool) { return diskspace.Disk{Total: total, Free: s.free()}, true }
	s.wroteAt = map[string]time.Time{}
	watch.openFiles = func(pid int) []diskspace.OpenFile {
		if pid < 0 || !strings.HasPrefix(s.names[pid], outside) {
			return nil
		}
		return []diskspace.OpenFile{{Device: watch.device, Inode: uint64(pid), Bytes: s.held[s.names[pid]]}}
	}
	return s
}

// outside starts the name of a task that writes to one open file outside its folders.
const outside = "outside"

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
		pid := len(s.names)
		s.names = append(s.names, name)
		s.ends[name] = s.watch.Add(Task{
			Count: func(_ context.Context, counter *diskspace.Counter) {
				s.counts++
				if strings.HasPrefix(name, outside) {
					return
				}
				counter.Bytes += s.held[name]
				if !s.wroteAt[name].Before(counter.Since) {
					counter.Recent.Bytes += s.held[name]
				}
			},
			Processes: func() []int { return []int{pid} },
			Evict:     func(string, bool) { s.evicted = append(s.evicted, name) },
		})
	}
	if !slices.Contains(s.evicted, name) {
		s.held[name] += min(size, s.free())
		s.wroteAt[name] = s.now.Add(time.Millisecond)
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
		if !strings.HasPrefix(name, outside) {
			delete(s.held, name)
		}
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
		"a tiny disk fills at once":         {total: 20 * mib, writes: []write{{"small", mib, 1}, {"hog", gib, 1}}, want: []string{"hog"}},
		"a runaway goes before it is full":  {total: 2000 * gib, writes: []write{{"hog", gib, 3000}}, want: []string{"hog"}, fillsNot: true},
		"a runaway beside a larger task":    {total: 2000 * gib, writes: []write{{"large", 1500 * gib, 1}, {"hog", gib, 600}}, want: []string{"hog"}, fillsNot: true},
		"the later task took the rest":      {total: 250 * mib, writes: []write{{"large", 150 * mib, 1}, {"hog", gib, 1}}, want: []string{"hog"}},
		"a newcomer took the last bit":      {total: 250 * mib, writes: []write{{"hog", 247 * mib, 1}, {"small", gib, 1}}, want: []string{"hog"}},
		"a low disk and a task at rest":     {total: 2000 * gib, writes: []write{{"large", 1998 * gib, 1}, {"small", mib, 500}}},
		"something else fills it":           {total: 250 * mib, writes: []write{{"small", 20 * mib, 1}, {"", 5 * mib, 60}}},
		"something else beside a large one": {total: 165 * mib, writes: []write{{"idle", 85 * mib, 1}, {"", 4 * mib, 30}}},
		"something else fills it at once":   {total: 165 * mib, writes: []write{{"idle", 85 * mib, 1}, {"", gib, 1}}},
		"a runaway outside its folders":     {total: 2000 * gib, writes: []write{{"idle", 1500 * gib, 1}, {outside, gib, 600}}, want: []string{outside}, fillsNot: true},
		"a small one beside one at rest":    {total: 250 * mib, writes: []write{{"idle", 130 * mib, 1}, {"", 110 * mib, 1}, {"small", gib, 1}}, want: []string{"small"}},
		"it was all but full before":        {total: 250 * mib, writes: []write{{"", 248 * mib, 1}, {"small", gib, 1}}},
		"it was low, and a task fills it":   {total: 2000 * gib, writes: []write{{"", 1997 * gib, 1}, {"hog", gib, 5}}, want: []string{"hog"}},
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

func TestALargeTaskThatWritesLittleStaysWhileAnotherWriterFillsTheDisk(t *testing.T) {
	for filler, want := range map[string][]string{"": nil, "hog": {"hog"}, outside: {outside}} {
		s := simulate(t, 2000*gib)
		s.step("large", 1500*gib)
		for range 1100 {
			s.held["large"] += min(mib, s.free())
			s.wroteAt["large"] = s.now.Add(time.Millisecond)
			s.step(filler, gib/2)
		}
		if !slices.Equal(s.evicted, want) {
			t.Errorf("%q fills the disk: evicted %v, want %v", filler, s.evicted, want)
		}
	}
}

func TestANewTaskIsNotBlamedForItsJobsOlderFiles(t *testing.T) {
	full := gaugeOf(diskspace.Disk{Total: 200 * mib}, bytes)
	newcomer := holder{held: 85 * mib, shared: 85 * mib, lost: 20 * mib}
	if chooseVictim(full, []holder{newcomer}, 20*mib) != nil {
		t.Error("it was evicted")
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
