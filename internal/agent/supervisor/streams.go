package supervisor

import (
	"context"

	"github.com/candor-batch/candor/internal/agent/runner"
	"github.com/candor-batch/candor/internal/agent/supervisor/contract"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// serveStream hands a connection to the attempt that its request names.
func (s *supervisor) serveStream(conn *contract.Conn, request stream.Request) {
	defer s.drop(conn)
	attempt := s.tasks.find(request.Attempt)
	err := conn.Send(contract.StreamAnswer{HasTask: attempt != nil})
	if err == nil && attempt != nil {
		attempt.Serve(context.Background(), request, stream.NewConn(conn.Bytes()))
	}
}

// find returns nil for an attempt that has ended, or that is another supervisor's.
func (t *tasks) find(id model.AttemptID) *runner.Attempt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.attempts[id]
}
