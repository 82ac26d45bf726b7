//go:build real

package e2e

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestSshareCountsTheRunningJobOfAUnixUserForItsOwner(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	nodeWithUsers(t, s, "n1", adasEntry)
	sh := slurmShell(person(s.Client, "ada@lab", "ada"))
	said := sh.run(`sbatch -Q -W -t 600 -o out --wrap 'until squeue -h -t R | grep -q .; do sleep 0.1; done; sshare -aUnP -o user,tresrunmins'; cat out`)
	contains(t, said, "ada@lab|cpu=")
	lacks(t, said, "ada|", "cpu=0,")
}
