package e2e

import (
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/test/rig"
)

func TestNoNodesKeyForStorageShowsInAStepsOutput(t *testing.T) {
	t.Parallel()
	s := rig.Start(t, "--no-local-node")
	s.Agent("n1")
	s.Agent("n2")
	sh := slurmShell(s.Client)
	sh.run("sbatch -W -N2 -o job --wrap 'srun printenv CANDOR_STORAGE_KEY; srun -o step printenv CANDOR_STORAGE_KEY'")
	for _, name := range []string{"job", "step"} {
		output := strings.Join(sh.dir.Lines(name), "\n")
		equal(t, "the keys in "+name, strings.Count(output, gateway.KeyPrefix), 2)
		equal(t, "the masks in "+name, strings.Count(output, strings.Repeat("*", 32)), 2)
	}
}
