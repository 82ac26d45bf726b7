package e2e

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// Cromwell's scripts do this, and read their results from the file.
func TestAScriptMayTeeIntoItsOwnOutputFile(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	for _, last := range []string{"1", "3", "200000"} {
		sh.run("sbatch -W -o out -e err --wrap 'seq " + last + " | tee out; seq " + last + " | tee err >&2'")
		sh.run("seq " + last + " | cmp - out && cmp out err")
	}
}

func TestStreamsThatNameOneFileDifferentlyKeepAllTheirLines(t *testing.T) {
	t.Parallel()
	sh := slurmShell(rig.Start(t).Client)
	sh.run("sbatch -W -o out -e ./out --wrap 'seq 3; seq 3 >&2; seq 2'")
	sh.run("{ seq 3; seq 3; seq 2; } | cmp - out")
}
