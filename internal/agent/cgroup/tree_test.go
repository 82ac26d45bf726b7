package cgroup

import (
	"os"
	"path/filepath"
	"testing"
)

// fakeHierarchy makes plain files that stand for control files.
func fakeHierarchy(t *testing.T, files map[string]string) string {
	mount := t.TempDir()
	for name, text := range files {
		path := filepath.Join(mount, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return mount
}

func TestFileCacheIsRoomAndTheTightestAncestorCounts(t *testing.T) {
	for version, files := range map[string]map[string]string{
		"v2": {
			"unit/memory.max": "max\n", "unit/memory.high": "1000\n", "unit/memory.current": "990\n",
			"unit/memory.stat":     "anon 500\nactive_file 200\ninactive_file 100\nslab_reclaimable 40\n",
			"unit/pool/memory.max": "900\n", "unit/pool/memory.high": "1\n", "unit/pool/memory.current": "800\n",
			"unit/pool/memory.stat":         "anon 300\nanon_thp 7\nshmem 100\npagetables 50\ninactive_file 350\n",
			"unit/pool/memory.swap.current": "25\n",
		},
		"v1": {
			"memory.limit_in_bytes":      "9223372036854771712\n",
			"unit/memory.limit_in_bytes": "1000\n", "unit/memory.kmem.usage_in_bytes": "400\n",
			"unit/memory.stat":                "total_cache 400\ntotal_rss 420\ntotal_shmem 100\n",
			"unit/pool/memory.limit_in_bytes": "900\n", "unit/pool/memory.kmem.usage_in_bytes": "50\n",
			"unit/pool/memory.stat": "rss 0\ntotal_cache 450\ntotal_rss 300\ntotal_rss_huge 7\ntotal_shmem 100\ntotal_swap 75\n",
		},
	} {
		mount := fakeHierarchy(t, files)
		pool := controller{Location: Location{Mount: mount, Dir: filepath.Join(mount, "unit/pool")}, isV2: version == "v2"}
		held, room := (&Tree{memory: pool}).Room(0)
		if used, _ := pool.used(); held != 450 || room != 350 || used != 475 {
			t.Errorf("%s: %d held, %d of room and %d used, want 450, 350 and 475", version, held, room, used)
		}
	}
}

func TestInodesInTmpfsAreNoRoomOnV1(t *testing.T) {
	mount := fakeHierarchy(t, map[string]string{"memory.stat": "total_rss 40\n", "memory.kmem.usage_in_bytes": "500\n"})
	if held := (controller{Location: Location{Mount: mount, Dir: mount}}).unreclaimable(300); held != 350 {
		t.Errorf("%d are held, want 350", held)
	}
}

func TestRefusalsAtTheLimitsOfThePoolAndAboveAreCounted(t *testing.T) {
	mount := fakeHierarchy(t, map[string]string{
		"unit/pids.events.local": "max 1\n", "unit/pool/pids.events.local": "max 2\n",
		"unit/pool/pids.events": "max 42\n", "unit/pool/a-1/pids.events.local": "max 40\n",
	})
	tree := &Tree{pids: controller{Location: Location{Mount: mount, Dir: filepath.Join(mount, "unit/pool")}, isV2: true}}
	if refused := tree.RefusedForks(); refused != 3 {
		t.Errorf("%d were refused, want 3", refused)
	}
}

func TestThePoolsWeightGrowsWithTheMachine(t *testing.T) {
	mount := fakeHierarchy(t, map[string]string{"cpu.shares": ""})
	tree := &Tree{cpu: controller{Location: Location{Mount: mount, Dir: mount}}}
	if err := tree.WeighPool(16_000); err != nil {
		t.Fatal(err)
	}
	if shares := getNumber(mount, "cpu.shares", ""); shares != 64*1024 {
		t.Errorf("the pool has %d shares, want those of 64 processes", shares)
	}
}

func TestWeightsFollowTheRequestWithinTheKernelsRange(t *testing.T) {
	for _, c := range []struct{ cpuMilli, v1, v2 int64 }{
		{1, 2, 1},
		{250, 256, 10},
		{1000, 1024, 40},
		{192_000, 196_608, 7680},
		{1_000_000, 262_144, 10_000},
	} {
		if CPUShares(c.cpuMilli) != c.v1 || cpuWeight(c.cpuMilli) != c.v2 {
			t.Errorf("%+v: got %d and %d", c, CPUShares(c.cpuMilli), cpuWeight(c.cpuMilli))
		}
	}
}

func TestASupervisorOwnsOnlyItsOwnGroups(t *testing.T) {
	for dir, want := range map[string]bool{
		"candor-node/aaaa-1":            true,
		"candor-node/aaaa":              false,
		"candor-node/aaaa-1-containers": false,
		"candor-node/bbbb-1":            false,
		"candor-node/task-1":            false,
		"candor-aaaa/task-1":            true,
	} {
		if got := isTaskOf("aaaa", dir); got != want {
			t.Errorf("%s: got %v", dir, got)
		}
	}
}

func TestContainersGoInTheSliceOfTheSystemsScopeOnly(t *testing.T) {
	for home, want := range map[string]string{
		"/system.slice/system-candor_1.slice/candor-1.scope":             "system-candor_1.slice",
		"/system.slice/candor.service":                                   "",
		"/user.slice/user-1.slice/user@1.service/a.slice/candor-1.scope": "",
		"/user.slice/user-0.slice/user-0-candor_1.slice/candor-1.scope":  "user-0-candor_1.slice",
		"/candor-1": "",
	} {
		tree := &Tree{home: Layout{Unified: Location{Mount: "/cgroup", Dir: "/cgroup" + home}}}
		if got := tree.slice(); got != want {
			t.Errorf("%s: got %q, want %q", home, got, want)
		}
	}
}
