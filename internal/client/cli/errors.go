package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/openapi/client"
)

// The exit codes, which scripts rely on.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
)

// errReported ends a command that has already said what went wrong.
var errReported = errors.New("")

// exitError ends a command with the exit code of a program that it has run.
type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }

type usageError struct{ error }

// Usagef makes an error for which Main exits 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// connectionError is a request that got no answer.
type connectionError struct{ cause error }

func (e *connectionError) Error() string { return e.cause.Error() }
func (e *connectionError) Unwrap() error { return e.cause }

func refusedAs(err error, status string) bool {
	refusal, ok := errors.AsType[*client.APIError](err)
	return ok && refusal.Status == status
}

// cutOff reports whether a connection broke after it was made.
func cutOff(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET)
}

// isTransient reports whether a server was there, but could not answer just then.
func isTransient(err error) bool {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		return isUnavailableStatus(refusal.Code) || refusal.Code == http.StatusTooManyRequests
	}
	answerIsLate := errors.Is(err, context.DeadlineExceeded) && !neverSent(err)
	return answerIsLate || cutOff(err) || errors.Is(err, errUnavailable)
}

// unreachable reports whether no Candor server was there that could serve the request.
func unreachable(err error) bool {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		return refusal.Status == "" || refusal.Code == http.StatusServiceUnavailable
	}
	_, unanswered := errors.AsType[*connectionError](err)
	return unanswered || cutOff(err)
}

// diagnose gives an error its exit code and, where it can, advice.
func (a *app) diagnose(err error) (code int, message string) {
	_, misused := errors.AsType[usageError](err)
	refusal, refused := errors.AsType[*client.APIError](err)
	exit, isExit := errors.AsType[exitError](err)
	switch {
	case isExit:
		return exit.code, exit.message
	case misused:
		return exitUsage, err.Error()
	case a.api != nil && refusedAs(err, "UNAVAILABLE"):
		return exitUnreachable, fmt.Sprintf("the server at %s cannot serve this now: %v", a.url, a.whyUnavailable(err))
	case a.api != nil && unreachable(err):
		return exitUnreachable, fmt.Sprintf("cannot reach the server at %s: %v\nStart one with `candor serve`, or set CANDOR_URL. `candor login URL` saves a server for good.", a.url, err)
	case refused && refusal.Code == http.StatusUnauthorized:
		return exitUsage, err.Error() + "\nRun `candor login URL`, or set CANDOR_TOKEN. On the server's machine, `candor token` prints the admin's."
	case refused && refusal.Code < http.StatusInternalServerError:
		return exitUsage, err.Error()
	}
	return exitFailed, err.Error()
}

// readinessTimeout is how long a command that has failed waits to learn why.
const readinessTimeout = 5 * time.Second

// whyUnavailable prefers the reason that /readyz gives. It names the cause, such as
// a full disk, where a request has only met the effect.
func (a *app) whyUnavailable(effect error) error {
	ctx, cancel := context.WithTimeout(context.Background(), readinessTimeout)
	defer cancel()
	_, cause := client.Read(a.api.CheckReadiness(ctx))
	if refusedAs(cause, "UNAVAILABLE") {
		return cause
	}
	return effect
}

// reconnectTimeout is how long a command that has reached the server once waits for it
// to come back. Jobs outlive a restart, so those who watch them should too.
const reconnectTimeout = time.Minute

// retryUntilAnswered makes a call that is safe to repeat until it is answered.
func retryUntilAnswered[T any](ctx context.Context, a *app, call func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 50 * time.Millisecond
	pauses.MaxInterval = 2 * time.Second
	var lost time.Time // This is not the start of the call, which may be a long poll.
	return backoff.Retry(ctx, func() (T, error) {
		value, err := call()
		if err == nil {
			return value, nil
		}
		if !unreachable(err) && !isTransient(err) {
			return value, backoff.Permanent(err)
		}
		if lost.IsZero() {
			lost = time.Now()
			a.screen.sayOnce("The server is away or busy. Trying again for a minute.")
		}
		if time.Since(lost) > reconnectTimeout {
			return value, backoff.Permanent(err)
		}
		return value, err
	}, backoff.WithBackOff(pauses))
}
