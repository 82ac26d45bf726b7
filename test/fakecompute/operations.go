package fakecompute

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
)

const maxWait = 2 * time.Minute

type operation struct {
	*computepb.Operation
	done chan struct{}
}

// newOperation records an operation in a zone or region, given by its path.
func (s *Server) newOperation(p *project, scope, kind, target string) *operation {
	id := s.newID()
	name := fmt.Sprintf("operation-%d-%x", time.Now().UnixMilli(), *id)
	op := &operation{done: make(chan struct{}), Operation: &computepb.Operation{
		Kind: new("compute#operation"), Id: id, Name: &name, SelfLink: link(scope, "operations", name),
		OperationType: &kind, TargetLink: link(target),
		Status: computepb.Operation_PENDING.Enum(), Progress: new(int32(0)), InsertTime: timestamp(),
	}}
	if strings.Contains(scope, "/zones/") {
		op.Zone = link(scope)
	} else {
		op.Region = link(scope)
	}
	p.operations[path.Join(scope, "operations", name)] = op
	return op
}

func (op *operation) finish(errs ...error) {
	if len(errs) > 0 {
		fail(op.Operation, errs...)
	}
	op.Status = computepb.Operation_DONE.Enum()
	op.Progress = new(int32(100))
	op.EndTime = timestamp()
	close(op.done)
}

// work is what an operation does. It makes its first changes at once, and returns
// a function that makes the rest and gives the operation's errors.
type work func(op *operation) (rest func() []error)

func failing(errs ...error) func() []error { return func() []error { return errs } }

// operate answers a call with an operation that is not yet DONE.
func (s *Server) operate(c *call, kind, target string, begin work) (proto.Message, error) {
	op := s.newOperation(c.project, c.scope(), kind, target)
	if id := c.URL.Query().Get("requestId"); id != "" {
		op.ClientOperationId = &id
		c.project.requests[id] = op
	}
	var rest func() []error
	start := func() {
		op.Status = computepb.Operation_RUNNING.Enum()
		op.StartTime = timestamp()
		rest = begin(op)
	}
	// Without a gate, requests take effect in the order in which they came.
	gate := s.takeGate(c.method, StepPending)
	if gate == nil {
		start()
	}
	s.background(func() {
		if !s.pass(gate) {
			return
		}
		if gate != nil {
			start()
		}
		if !await(s, time.After(s.world.OperationTime)) {
			return
		}
		if s.pass(s.takeGate(c.method, StepRunning)) {
			op.finish(rest()...)
		}
	})
	return op.Operation, nil
}

// change runs apply as an operation of a single step, unless a fault prevents it.
// The argument vm is nil if the operation is not about a VM.
func (s *Server) change(c *call, kind, target string, vm *instance, apply func() error) (proto.Message, error) {
	if err := s.operationFault(c, vm, true); err != nil {
		return nil, err
	}
	return s.operate(c, kind, target, func(*operation) func() []error {
		return func() []error {
			if err := s.operationFault(c, vm, false); err != nil {
				return []error{err}
			}
			if err := apply(); err != nil {
				return []error{err}
			}
			return nil
		}
	})
}

// earlierOperation returns the operation of an earlier request with the same requestId, or nil.
func (s *Server) earlierOperation(c *call) (proto.Message, error) {
	if !c.URL.Query().Has("requestId") {
		return nil, nil
	}
	id := c.URL.Query().Get("requestId")
	if parsed, err := uuid.Parse(id); err != nil || parsed == uuid.Nil || len(id) != len(parsed.String()) {
		return nil, invalid("requestId", id, "Must be a valid UUID other than the zero UUID.")
	}
	if op := c.project.requests[id]; op != nil {
		return op.Operation, nil
	}
	return nil, nil
}

func (s *Server) getOperation(c *call) (proto.Message, error) {
	return find(c.project.operations, c.resource())
}

func (s *Server) waitOperation(c *call) (proto.Message, error) {
	op, err := find(c.project.operations, path.Dir(c.resource()))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(c.Context(), maxWait)
	defer cancel()
	go func() {
		select {
		case <-op.done:
			cancel()
		case <-ctx.Done():
		}
	}()
	await(s, ctx.Done())
	return op.Operation, nil
}

func (op *operation) wire() *computepb.Operation { return op.Operation }

func (s *Server) listOperations(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.operations, (*operation).wire)
	return &computepb.OperationList{Kind: new("compute#operationList"), Items: items, NextPageToken: next}, err
}

func (s *Server) aggregateOperations(c *call) (proto.Message, error) {
	items, next, err := page(s, c, c.project.operations, (*operation).wire)
	scopes := byScope(items, func(items []*computepb.Operation, w *computepb.Warning) *computepb.OperationsScopedList {
		return &computepb.OperationsScopedList{Operations: items, Warning: w}
	})
	return &computepb.OperationAggregatedList{Kind: new("compute#operationAggregatedList"), Items: scopes, NextPageToken: next}, err
}
