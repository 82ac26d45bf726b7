package engine

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Orders are a frame for an agent. Its assignments lack all that comes from the job's spec.
type Orders struct {
	agentproto.FromServer
	TimeLimits []time.Duration
}

// Orders waits for the next orders. An error means that the session is over.
func (s *Session) Orders(ctx context.Context) (*Orders, error) {
	o, err := s.next(ctx)
	if err != nil {
		return nil, err
	}
	orders := &Orders{FromServer: agentproto.FromServer{
		Refusal: o.Refusal, Welcome: o.Welcome, Ack: o.Ack, Stop: o.Stop, Release: o.Release, Pin: o.Pin, Resume: o.Resume,
	}}
	for _, p := range o.Start {
		orders.TimeLimits = append(orders.TimeLimits, p.TimeLimit)
		orders.Assign = append(orders.Assign, agentproto.Assignment{
			Attempt: p.Attempt, Retry: p.Retry, JobID: p.JobID, JobUID: p.JobUID, TaskCount: p.TaskCount, AssignTime: p.AssignTime, Pausable: true,
			NodeIndex: p.NodeIndex, NodeCount: len(p.Hosts), Hosts: p.Hosts, Images: p.Images, Devices: p.Devices, Lanes: p.Slots,
		})
	}
	return orders, nil
}
