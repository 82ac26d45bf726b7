//go:build real

package kube

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// It runs alone, since its job asks for a whole CPU.
func TestSrunGivesAShellInAPod(t *testing.T) {
	p := startPool(t)
	p.Token = p.NewToken("ada", "submitter", p.Project)
	screen := rig.InTerminal(t, p.CLI("srun", "--pty", "sh"))
	screen.Expect("the job's own folder")
	screen.Type("touch mine && echo $((6*7)) $(stty size) $(squeue -h -o %j); exit 3\r")
	screen.Expect("42 24 80 sh")
	if code := screen.Wait().Code; code != 3 {
		t.Errorf("srun has exit code %d, want 3", code)
	}
	p.awaitNoPods()
}
