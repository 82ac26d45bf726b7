//go:build real

package e2e

import (
	"testing"

	"github.com/candor-batch/candor/test/rig"
)

func TestACommandInAnImageGetsItsArgumentsExactly(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	ada := s.Client
	ada.Token = s.NewToken("ada", "submitter", "lab")
	ada.Project = "lab"
	// The second is not UTF-8, and so takes another way.
	for _, argument := range []string{"it's \"$HOME\" *\r\n", "caf\xe9"} {
		result := ada.Try("", "run", "--image", "candor-test/busybox", "--memory", "64M", "--", "printf", "[%s]", "", argument)
		exits(t, result, 0)
		contains(t, result.Stdout, "[]["+argument+"]")
	}
}
