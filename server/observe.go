package server

import (
	"crypto/rand"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/candor-batch/candor/server/metrics"
	"github.com/candor-batch/candor/server/rest"
)

var requestIDForm = regexp.MustCompile(`^[\w.-]{1,64}$`)

// observed gives each request an id, which its answer and its lines in the log carry, and counts it.
func observed(next http.Handler, m *metrics.Metrics, logger *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get(rest.RequestIDHeader)
		if !requestIDForm.MatchString(id) {
			id = rand.Text()[:16]
		}
		w.Header().Set(rest.RequestIDHeader, id)
		answer := httpsnoop.CaptureMetrics(next, w, r)
		m.Answered(answer.Code)
		if logger.Enabled(r.Context(), slog.LevelDebug) {
			logger.Debug("answered", "request", id, "method", r.Method, "path", r.URL.Path, "status", answer.Code, "took", answer.Duration.Round(time.Microsecond))
		}
	})
}
