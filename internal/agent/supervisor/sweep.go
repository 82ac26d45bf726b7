package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
)

// Sweep ends the tasks that a slot's dead supervisor has left. Their reports stay in its spool.
func Sweep(ctx context.Context, agentID string, slot contract.Slot) error {
	if _, err := os.Stat(slot.Dir().Path(contract.Socket)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return runner.Sweep(ctx, nodeID(agentID, slot), ID(agentID, slot))
}
