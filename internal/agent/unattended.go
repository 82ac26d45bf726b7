package agent

import (
	"context"
	"errors"
	"syscall"

	"github.com/candor-batch/candor/internal/agent/supervisor"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/shared/datadir"
)

// BusyNode returns the name of the node whose tasks an earlier agent has left running in a data folder, or "".
func BusyNode(ctx context.Context, dataDir datadir.Dir) string {
	slots, _ := contract.Slots(dataDir) // An agent that starts there reports any error.
	for _, slot := range slots {
		// The wait is for a supervisor that has no tasks, and is just exiting.
		held, err := lock(ctx, slot.Dir().Path(contract.LockFile), pidLockTimeout)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			stored, _ := readIdentity(dataDir)
			return stored.Name
		}
		if err == nil {
			_ = held.Close()
		}
	}
	return ""
}

// StopTasks stops the tasks that an earlier agent has left running in a data folder, and waits for their end.
// No server hears of that until another agent runs there.
func StopTasks(ctx context.Context, dataDir datadir.Dir) error {
	slots, err := contract.Slots(dataDir)
	for _, slot := range slots {
		err = errors.Join(err, stopTasksIn(ctx, slot))
	}
	return err
}

func stopTasksIn(ctx context.Context, slot contract.Slot) error {
	m, lock, err := claim(ctx, slot)
	if errors.Is(err, errVacant) {
		return nil
	}
	if err != nil {
		return err
	}
	if m == nil {
		defer lock.Close()
		stored, err := readIdentity(slot.DataDir)
		if err != nil {
			return err
		}
		return supervisor.Sweep(ctx, stored.AgentID, slot)
	}
	m.command(contract.Command{Leave: true})
	_ = m.watch.CloseWrite() // It may have exited.
	m.follow()
	_ = m.watch.Close()
	return nil
}
