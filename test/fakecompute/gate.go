package fakecompute

import (
	"fmt"
	"slices"
	"sync"
)

// Step is a point in the life of a request.
type Step string

// The steps. The last two exist only for methods that answer with an operation.
const (
	// StepRequest is before anything is done. Once released, the request is
	// carried out even if its client has gone, like one that arrives late.
	StepRequest Step = "request"
	// StepResponse is after the request is carried out, before the client hears so.
	StepResponse Step = "response"
	// StepPending is when the client has its operation, which shows no effect yet.
	StepPending Step = "pending"
	// StepRunning is before the operation is DONE. A new VM is PROVISIONING and has
	// not booted; one that is being deleted is STOPPING.
	StepRunning Step = "running"
)

// Gate holds one request at one step.
type Gate struct {
	method   string
	step     Step
	reached  chan struct{}
	released chan struct{}
	release  sync.Once
}

// Hold stops the next request that comes to the step. Later ones pass. The
// method is a name as in Calls, or a pattern such as "instances.*nsert".
func (s *Server) Hold(method string, step Step) (*Gate, error) {
	if !slices.Contains([]Step{StepRequest, StepResponse, StepPending, StepRunning}, step) {
		return nil, fmt.Errorf("step %q is not one of request, response, pending, running", step)
	}
	if err := checkMethod(method); err != nil {
		return nil, err
	}
	g := &Gate{method: method, step: step, reached: make(chan struct{}), released: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gates = append(s.gates, g)
	return g, nil
}

// Reached is closed once a request is held.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets the request go on. It may be called early, and more than once.
func (g *Gate) Release() { g.release.Do(func() { close(g.released) }) }

// takeGate returns the gate that is to hold this request, or nil.
func (s *Server) takeGate(method string, step Step) *Gate {
	s.gates = slices.DeleteFunc(s.gates, func(g *Gate) bool { return isClosed(g.released) })
	i := slices.IndexFunc(s.gates, func(g *Gate) bool { return g.step == step && matchesMethod(g.method, method) })
	if i < 0 {
		return nil
	}
	g := s.gates[i]
	s.gates = slices.Delete(s.gates, i, i+1)
	return g
}

// pass waits at a gate, which may be nil, and reports whether the server is
// still open.
func (s *Server) pass(g *Gate) bool {
	if g == nil {
		return !s.isClosed()
	}
	close(g.reached)
	return await(s, g.released)
}
