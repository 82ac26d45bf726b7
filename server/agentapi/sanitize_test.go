package agentapi

import (
	"slices"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestANodesStatusIsHeldToItsLimits(t *testing.T) {
	sentence := strings.Repeat("a limit is not enforced, ", 20)
	for name, c := range map[string]struct {
		info     model.NodeInfo
		refused  bool
		warnings int
	}{
		"many long warnings":  {info: model.NodeInfo{MaxTasks: 5000, Warnings: slices.Repeat([]string{sentence}, 16)}, warnings: 16},
		"too many warnings":   {info: model.NodeInfo{Warnings: slices.Repeat([]string{sentence}, 1000)}, warnings: maxWarnings},
		"a negative MaxTasks": {info: model.NodeInfo{MaxTasks: -1}, refused: true},
	} {
		frame := agentproto.FromAgent{Status: &agentproto.Status{Info: c.info}}
		err := sanitize(&frame)
		if got := frame.Status.Info.Warnings; (err != nil) != c.refused || !slices.Equal(got, slices.Repeat([]string{sentence}, c.warnings)) {
			t.Errorf("%s: got %d warnings and the error %v", name, len(got), err)
		}
	}
}
