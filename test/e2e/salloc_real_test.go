//go:build real

package e2e

import "testing"

func TestSallocPrintsWhatSlurmsDoes(t *testing.T) {
	if !besideSlurm(t) {
		return
	}
	slurm, candor := twins(t)
	compareLines(t, slurm, candor, "testdata/salloc-lines.txt")
}
