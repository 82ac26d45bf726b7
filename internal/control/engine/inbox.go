package engine

import (
	"context"

	"github.com/candor-batch/candor/internal/control/engine/state"
)

// request is one entry of the inbox. Its functions run in the loop, and either may be nil.
type request struct {
	// change must have changed nothing if it returns an error.
	change func(*term) error
	// answer runs once the turn is committed.
	answer func(*term) error
	done   chan error // It is nil if nobody waits.
}

// post puts a request in the inbox.
func (t *term) post(ctx context.Context, r request) error {
	select {
	case t.inbox <- r:
		return nil
	case <-t.over:
		return errNoTerm
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call posts a request and waits for its turn to be committed.
func (t *term) call(ctx context.Context, r request) error {
	r.done = make(chan error, 1)
	if err := t.post(ctx, r); err != nil {
		return err
	}
	select {
	case err := <-r.done:
		return err
	case <-t.over:
		return errNoTerm
	case <-ctx.Done():
		return ctx.Err()
	}
}

// call waits for a term, and then for the request's commit.
func (e *Engine) call(ctx context.Context, r request) error {
	t, err := e.awaitTerm(ctx)
	if err != nil {
		return err
	}
	return t.call(ctx, r)
}

// applying is the request for one input.
func applying(input state.Input) request {
	return request{change: func(t *term) error { return t.apply(input) }}
}

// ask makes a request, and reads an answer from the state machine once that is committed.
func ask[T any](ctx context.Context, e *Engine, r request, read func(*state.Machine) (T, error)) (T, error) {
	var answer T
	r.answer = func(t *term) (err error) {
		answer, err = read(t.machine)
		return err
	}
	if err := e.call(ctx, r); err != nil {
		var none T // The loop may still write the answer after the caller has given up.
		return none, err
	}
	return answer, nil
}

// query is ask for a question that changes nothing and cannot fail.
func query[T any](ctx context.Context, e *Engine, read func(*state.Machine) T) (T, error) {
	return ask(ctx, e, request{}, func(m *state.Machine) (T, error) { return read(m), nil })
}

// decide makes a change that has a result, and returns that once the change is committed.
func decide[T any](ctx context.Context, e *Engine, change func(*term) (T, error)) (T, error) {
	var result T
	r := request{change: func(t *term) (err error) {
		result, err = change(t)
		return err
	}}
	return ask(ctx, e, r, func(*state.Machine) (T, error) { return result, nil })
}
