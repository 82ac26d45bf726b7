package agentapi

import (
	"context"
	"errors"
	"testing"

	"github.com/candor-batch/candor/internal/control/logs"
)

// fakeDisk confirms as many receipts, in order, as it has been told are durable.
type fakeDisk struct {
	durable  int
	flushErr error
}

func (d *fakeDisk) TryConfirm(logs.Receipt) bool {
	if d.durable == 0 {
		return false
	}
	d.durable--
	return true
}

func (d *fakeDisk) Flush(context.Context, logs.Receipt) error {
	if d.flushErr == nil {
		d.durable++
	}
	return d.flushErr
}

func TestAnAcknowledgementCoversOnlyDurableFrames(t *testing.T) {
	disk := &fakeDisk{}
	acks := newHeldAcks(disk)
	for batch := range uint64(5) {
		acks.add(batch+1, logs.Receipt{})
	}
	for i, step := range []struct {
		newlyDurable     int
		fromEngine, want uint64
	}{
		{newlyDurable: 0, fromEngine: 1, want: 0},
		{newlyDurable: 1, fromEngine: 2, want: 1},
		{newlyDurable: 2, fromEngine: 0, want: 2}, // The engine has yet to commit the third frame.
		{newlyDurable: 0, fromEngine: 5, want: 3},
	} {
		disk.durable += step.newlyDurable
		if got := acks.release(step.fromEngine); got != step.want {
			t.Fatalf("step %d has released %d, want %d", i, got, step.want)
		}
	}
	if ack, err := acks.next(t.Context()); ack != 4 || err != nil {
		t.Errorf("a flush has released %d; error: %v", ack, err)
	}
	disk.flushErr = errors.New("the database is away")
	if ack, err := acks.next(t.Context()); ack != 0 || err == nil {
		t.Errorf("a failed flush has released %d", ack)
	}
}
