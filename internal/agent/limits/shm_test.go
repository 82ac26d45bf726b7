package limits

import (
	"slices"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/agent/cgroup"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// sharing returns the use of a task whose job has the /dev/shm "job".
func sharing(group string, usedMiB, inTmpfsMiB, requestMiB int64) cgroup.MemoryUse {
	u := use(group, usedMiB, requestMiB)
	u.InTmpfs = inTmpfsMiB * mib
	u.ShmDir = "job"
	return u
}

func filled(mebibytes int64) diskspace.Disk { return diskspace.Disk{Total: mebibytes * mib} }

func TestAJobsShmCountsOnceAgainstItsTasks(t *testing.T) {
	type uses = []cgroup.MemoryUse
	for name, c := range map[string]struct {
		job  uses
		shm  diskspace.Disk
		want string
	}{
		"what ended tasks have left":     {uses{sharing("a", 1, 0, 32)}, filled(300), "a"},
		"empty files":                    {uses{sharing("a", 1, 0, 100)}, diskspace.Disk{Inodes: 200_000}, "a"},
		"what a task has written":        {uses{sharing("a", 201, 200, 210)}, filled(200), "bystander"},
		"what fits the job's requests":   {uses{sharing("a", 100, 0, 100), sharing("b", 10, 0, 300)}, filled(280), "bystander"},
		"all who share it go":            {uses{sharing("a", 301, 300, 16), sharing("b", 1, 0, 16)}, filled(300), "a b"},
		"unless the memory is elsewhere": {uses{sharing("a", 300, 0, 16), sharing("b", 1, 0, 900)}, filled(800), "a"},
		"or in another tmpfs":            {uses{sharing("a", 300, 299, 16), sharing("b", 200, 199, 900)}, filled(199), "a"},
	} {
		t.Run(name, func(t *testing.T) {
			n, g := guarded(append(c.job, use("bystander", 20, 16))...)
			n.shms = map[string]diskspace.Disk{"job": c.shm}
			g.look(time.Now())
			slices.Sort(n.evicted)
			n.expectEvicted(t, c.want)
		})
	}
}

func TestIdleSandboxesGoBeforeAnyTask(t *testing.T) {
	n, g := guarded(use("over", 100, 16))
	n.shms = map[string]diskspace.Disk{"full": filled(10), "empty": {Inodes: 1}}
	n.idle = []string{"full", "empty"}
	now := time.Now()
	g.look(now)
	g.look(now.Add(time.Millisecond))
	n.expectEvicted(t, "")
	if !slices.Equal(n.idle, []string{"empty"}) {
		t.Errorf("the sandboxes %v are left", n.idle)
	}

	n.poolRoom -= 10 * mib // More has been taken than will come back.
	g.look(now.Add(2 * time.Millisecond))
	n.expectEvicted(t, "over")
}
