package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

// Go decides by a test's log of opened files whether it may reuse that test's result.
func TestAChangeOfTheProgramVoidsACachedResult(t *testing.T) {
	t.Parallel()
	opened := filepath.Join(t.TempDir(), "opened")
	exits(t, rig.Run(t, rig.Command(os.Args[0], "-test.run", "^TestTheProgramStarts$", "-test.testlogfile", opened)), 0)
	contains(t, string(rig.Must(os.ReadFile(opened))), "/internal/control/engine\n", "/go.mod\n", "/openapi.yaml\n")
}

func TestTheProgramStarts(t *testing.T) {
	exits(t, rig.Run(t, rig.Command(rig.Program, "--version")), 0, "candor")
}
