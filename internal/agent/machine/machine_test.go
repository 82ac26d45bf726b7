package machine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/candor-batch/candor/internal/agent/cgroup"
)

func TestTheTightestLimitOfAnyAncestorCounts(t *testing.T) {
	for version, files := range map[string]map[string]string{
		"v2": {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "max 100000\n", "a/memory.max": "67108864\n", "a/b/memory.max": "max\n"},
		"v1": {
			"a/cpu.cfs_quota_us": "25000\n", "a/cpu.cfs_period_us": "50000\n", "a/b/cpu.cfs_quota_us": "-1\n", "a/b/cpu.cfs_period_us": "100000\n",
			"a/memory.limit_in_bytes": "9223372036854771712\n", "a/b/memory.limit_in_bytes": "67108864\n",
		},
	} {
		location := cgroup.Location{Mount: t.TempDir()}
		location.Dir = filepath.Join(location.Mount, "a/b")
		if err := os.MkdirAll(location.Dir, 0o755); err != nil {
			t.Fatal(err)
		}
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(location.Mount, name), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		layout := map[string]cgroup.Layout{"v2": {Unified: location}, "v1": {CPU: location, Memory: location}}[version]
		if memory, err := MemoryMiB(layout); CPUMilli(layout) != 500 || memory != 48 {
			t.Errorf("%s: %d millicores and %d MiB (%v), want 500 and 64 less the reserve", version, CPUMilli(layout), memory, err)
		}
	}
}
