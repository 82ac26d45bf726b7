//go:build real

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// inOwnNetwork runs the test again in a network of its own, and reports whether this is that run.
// MPI listens on every interface, and Open MPI needs one besides loopback.
func inOwnNetwork(t *testing.T) bool {
	t.Parallel()
	const marker = "CANDOR_TEST_OWN_NETWORK"
	if os.Getenv(marker) != "" {
		return true
	}
	const setUp = `PATH=$PATH:/usr/sbin:/sbin; hostname localhost; ip link set lo up; ip link add eth0 type veth peer name eth1
ip addr add 10.99.0.1/24 dev eth0; ip link set eth0 up; ip link set eth1 up; exec "$@"`
	cmd := exec.Command("unshare", "--net", "--uts", "sh", "-ec", setUp, "sh", os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), marker+"=1")
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatal(err)
	}
	return false
}

func TestMPIProgramsRunAcrossNodes(t *testing.T) {
	if !inOwnNetwork(t) {
		return
	}
	sh := twoNodes(t)
	sources := checkout + "/test/e2e/testdata/mpi"
	sh.run(fmt.Sprintf("mpicc.mpich -o mpich %s/sum.c && mpicc.openmpi -o openmpi %[1]s/sum.c && cc -o pmi2 %[1]s/pmi2.c -lpmi2", sources))
	// Both nodes are one machine here, so their daemons must not share Open MPI's files in /dev/shm.
	sh.env = append(sh.env, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_pml=ob1",
		"OMPI_MCA_hwloc_base_binding_policy=none", "OMPI_MCA_mpi_yield_when_idle=1")
	const all = "4 ranks, sum 6, 2 here\n"
	for _, c := range []struct{ line, want string }{
		{"srun --mpi=pmi2 ./mpich", all},
		{"srun ./mpich", all},
		{"srun -m cyclic -n3 ./mpich", "3 ranks, sum 3, 2 here\n"},
		{"srun -m arbitrary -w n2,n1,n1 ./mpich", "3 ranks, sum 3, 1 here\n"},
		{"srun --mpi=pmi2 -N1 -n2 ./mpich", "2 ranks, sum 1, 2 here\n"},
		{"srun --mpi=none -n2 ./mpich", "1 ranks, sum 0, 1 here\n1 ranks, sum 0, 1 here\n"},
		{"srun ./mpich abort >/dev/null 2>&1; echo $?", "9\n"},
		{"srun ./mpich crash >/dev/null 2>&1 || echo failed", "failed\n"},
		{"srun ./openmpi >/dev/null 2>&1 || echo failed", "failed\n"},
		{"mpirun.mpich ./mpich", all},
		{"mpirun.openmpi ./openmpi", all},
		{"srun --mpi=pmi2 ./pmi2 | sort | sed -n '1p;$p'", "0/4 from;3 key0 (vector,(0,2,2))\n3/4 from;0 key2 (vector,(0,2,2))\n"},
	} {
		equal(t, c.line, sh.batch("-N2 --ntasks-per-node=2", c.line), c.want)
	}
	for _, line := range []string{"srun -N2 -n4 ./mpich", "salloc -N2 -n4 srun ./mpich"} {
		equal(t, line, sh.run(line), all)
	}
}
