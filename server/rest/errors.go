package rest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// RequestIDHeader carries the id that ties an answer to its lines in the server's log.
const RequestIDHeader = "X-Request-Id"

var statuses = map[model.Kind]int{
	model.InvalidArgument:    http.StatusBadRequest,
	model.FailedPrecondition: http.StatusBadRequest,
	model.Unauthenticated:    http.StatusUnauthorized,
	model.PermissionDenied:   http.StatusForbidden,
	model.NotFound:           http.StatusNotFound,
	model.AlreadyExists:      http.StatusConflict,
	model.ResourceExhausted:  http.StatusTooManyRequests,
	model.Internal:           http.StatusInternalServerError,
	model.Unimplemented:      http.StatusNotImplemented,
	model.Unavailable:        http.StatusServiceUnavailable,
}

// ErrDiskFull is what every caller is told while the database has no room.
var ErrDiskFull = &model.Error{
	Kind:    model.Unavailable,
	Message: "the database's disk is full: delete jobs that are no longer needed, or make room on that disk",
}

// Public returns what a caller is told of an error. The cause of a failure goes to the log only.
func Public(err error, logger *slog.Logger) *model.Error {
	if refusal, ok := errors.AsType[*model.Error](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, context.Canceled):
		return &model.Error{Kind: model.Unavailable, Message: "the server is shutting down; try again"}
	case store.IsBadData(err):
		return &model.Error{Kind: model.InvalidArgument, Message: "the request holds a NUL byte, text that is not UTF-8, or a number out of range"}
	case store.IsDiskFull(err):
		return ErrDiskFull
	case store.IsOutage(err):
		logger.Warn("the database is away", "error", err)
		return &model.Error{Kind: model.Unavailable, Message: "the database cannot be reached; try again"}
	}
	logger.Error("a request failed", "error", err)
	return &model.Error{Kind: model.Internal, Message: "the server failed; its log has the cause"}
}

// WriteError answers with Google's error body.
func (r *Router) WriteError(w http.ResponseWriter, req *http.Request, err error) {
	e := Public(err, r.logger.With("request", w.Header().Get(RequestIDHeader), "method", req.Method, "path", req.URL.Path))
	switch e.Kind {
	case model.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case model.ResourceExhausted, model.Unavailable:
		w.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(map[string]any{"error": map[string]any{ // plain data
		"code": statuses[e.Kind], "message": e.Message, "status": e.Kind, "details": []any{},
	}})
	send(w, statuses[e.Kind], "application/json", body)
}
