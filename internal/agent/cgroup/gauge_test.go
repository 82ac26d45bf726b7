package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestASpikeCountsUnlessTheCacheCanHaveCausedIt(t *testing.T) {
	for name, c := range map[string]struct {
		earlier, later reading
		want           int64
	}{
		"a spike":                       {reading{}, reading{highWater: 200, held: 1, faulted: 205}, 200},
		"a file":                        {reading{}, reading{highWater: 301, held: 1, cache: 300, faulted: 1}, 1},
		"a file that is gone":           {reading{}, reading{highWater: 301, faulted: 1}, 1},
		"a mapped file":                 {reading{}, reading{highWater: 301, held: 1, cache: 300, faulted: 301}, 1},
		"a spike after a file":          {reading{highWater: 300, cache: 300}, reading{highWater: 500, cache: 300, faulted: 200}, 200},
		"a spike and then its removal":  {reading{highWater: 300, cache: 300}, reading{highWater: 500, faulted: 900}, 200},
		"a spike on top of what is had": {reading{highWater: 100, held: 100, faulted: 100}, reading{highWater: 150, held: 100, faulted: 150}, 150},
		"an earlier mark":               {reading{highWater: 300}, reading{highWater: 300, held: 2, faulted: 900}, 2},
		"files in a tmpfs":              {reading{}, reading{highWater: 100, held: 100}, 100},
	} {
		if got := peakBetween(c.earlier, c.later); got != c.want {
			t.Errorf("%s: the peak is %d, want %d", name, got, c.want)
		}
	}
}

// The files stand in for a cgroup of either version.
func TestAGaugeLeavesOutTheCacheOnBothVersions(t *testing.T) {
	const mib = 1 << 20
	faults := 500 * mib / pageSize
	for _, version := range []struct {
		isV2 bool
		stat string
	}{
		{true, fmt.Sprintf("anon %d\nfile %d\nshmem %d\nfile_mapped %d\npgfault %d\n", 10*mib, 320*mib, 20*mib, 300*mib, faults)},
		{false, fmt.Sprintf("rss 0\ntotal_cache %d\ntotal_rss %d\ntotal_shmem %d\ntotal_pgfault %d\n", 320*mib, 10*mib, 20*mib, faults)},
	} {
		memory := controller{Location: Location{Dir: t.TempDir()}, isV2: version.isV2}
		for name, text := range map[string]string{"memory.stat": version.stat, memory.peakFile(): fmt.Sprint(400 * mib), memory.totalFile(): fmt.Sprint(330 * mib)} {
			if err := os.WriteFile(filepath.Join(memory.Dir, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		g := memory.newGauge()
		if got, want := g.Read(time.Now()), (Memory{Held: 30 * mib, Peak: 100 * mib}); got != want {
			t.Errorf("with isV2 %v, the gauge reads %+v, want %+v", version.isV2, got, want)
		}
		// The gauge has overwritten the mark, which a kill for memory is still judged by.
		if got := g.Charged(); got != 400*mib {
			t.Errorf("with isV2 %v, the charge is %d", version.isV2, got)
		}
		g.Close()
	}
}
