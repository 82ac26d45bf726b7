package agent

import (
	"reflect"
	"slices"

	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// distribute gives each supervisor its share of a frame from the server. New tasks and resets go to the
// current one. Other orders go to all, since a supervisor ignores those for attempts that it does not hold.
func (s *session) distribute(frame *agentproto.FromServer) {
	s.status.takeOrders(frame)
	acks := s.takeAcks(frame.Ack)
	for _, f := range s.feeds {
		order := contract.Order{FromServer: *frame}
		order.Ack = acks[f]
		if f.isCurrent {
			s.addDevices(&order)
			s.shareSlots(&order)
		} else {
			order.Assign = nil
			order.Reset = nil
		}
		if !reflect.ValueOf(order).IsZero() {
			_ = f.conn.Send(order) // If the supervisor is gone, forward notices that.
		}
	}
}

// takeAcks returns, for each supervisor, the last of its own frames that an Ack covers.
func (s *session) takeAcks(ack uint64) map[*feed]uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	acks := map[*feed]uint64{}
	for len(s.inFlight) > 0 && s.inFlight[0].batch <= ack {
		acks[s.inFlight[0].from] = s.inFlight[0].ownBatch
		s.inFlight = s.inFlight[1:]
		<-s.room
	}
	if len(acks) > 0 {
		s.silence.Reset(s.quiet)
	}
	return acks
}

// addDevices tells the supervisor of the node's devices, unless it knows them.
func (s *session) addDevices(order *contract.Order) {
	devices := append([]model.DeviceReport{}, s.status.devices()...)
	if s.sentDevices == nil || !slices.Equal(*s.sentDevices, devices) {
		s.sentDevices = &devices
		order.Devices = &devices
	}
}

// shareSlots keeps prefetched attempts out of the slots that are filled in retired supervisors.
func (s *session) shareSlots(order *contract.Order) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.feeds {
		if !f.isCurrent {
			leaveSlots(&order.FromServer, f.busy)
		}
	}
}

// leaveSlots takes the busy slots from each prefetched attempt, and gives back those that are left with none.
func leaveSlots(frame *agentproto.FromServer, busy contract.Busy) {
	for i := range frame.Assign {
		assignment := &frame.Assign[i]
		taken := assignment.SlotsTaken(busy)
		switch {
		case assignment.Slots > taken:
			assignment.Slots -= taken
		case assignment.Slots > 0:
			frame.Stop = append(frame.Stop, agentproto.Stop{Attempt: assignment.Attempt, Reason: model.StopUnused})
		}
	}
}
