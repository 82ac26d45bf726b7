//go:build real

package e2e

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestSallocPrintsWhatSlurmsDoes(t *testing.T) {
	if !besideSlurm(t) {
		return
	}
	slurm, candor := twins(t)
	compareLines(t, slurm, candor, "testdata/salloc-lines.txt")
}

func TestAnAllocationSaysThatItRanOutOfMemory(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1", "--enforce-memory")
	s.Agent("n2", "--enforce-memory")
	sh := slurmShell(s.Client)
	const greedy = " dd if=/dev/zero of=/dev/null bs=256M count=1"
	r := sh.try("srun --mem=64" + greedy)
	exits(t, r, 137, "task 0: Out Of Memory")
	lacks(t, r.Stderr, "revoked")
	sh.awaitReason("1", "OUT_OF_MEMORY OutOfMemory")
	equal(t, "the accounts", sh.run("sacct -nP -j 1 -o jobid,state"), "1|OUT_OF_MEMORY\n1.0|OUT_OF_MEMORY\n")
	contains(t, s.Do("why", "1"), "was killed for memory", "--mem")

	// A further node counts too, a later step is not blamed, and the allocation lasts until it is released.
	later := sh.try(`salloc -N2 --mem=64 sh -c 'srun -N1 -r1` + greedy + `; srun -N1 -r1 sh -c "kill -9 \$\$"; true'`)
	exits(t, later, 0, "task 0: Out Of Memory", "task 0: Killed")
	sh.awaitReason("2", "OUT_OF_MEMORY OutOfMemory")
}
