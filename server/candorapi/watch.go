package candorapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	// keepAlive is the longest silence on a stream. Its token is checked again just as often.
	keepAlive = 15 * time.Second
	// readerTimeout is how long a reader may take over one page.
	readerTimeout = time.Minute
	// watchGap keeps a large array from costing each reader a query for each task.
	watchGap = 50 * time.Millisecond
)

// stream sends a job as server-sent events. It holds one page at a time, read from
// the database, so a slow reader costs the engine nothing.
type stream struct {
	*rest.Request
	store   *store.Store
	logs    *store.LogQuery // nil if none are wanted
	cursor  struct{ events, logs int64 }
	version int64
	begun   bool
	ended   bool
}

func (a *API) watchJob(r *rest.Request) (any, error) {
	s := &stream{Request: r, store: a.Store, version: -1}
	if cursor := cmp.Or(r.Header.Get("Last-Event-ID"), r.Query.Get("cursor")); cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d-%d", &s.cursor.events, &s.cursor.logs); err != nil {
			return nil, model.InvalidArgument.Errorf("cursor %q is not the id of one of this route's events", cursor)
		}
	}
	if !r.Query.Has("logs") || r.Bool("logs") {
		s.logs = &store.LogQuery{}
		if r.Query.Has("task") {
			s.logs.Task = new(r.Int("task"))
		}
	}
	err := a.follow(s)
	if !s.begun {
		return nil, err
	}
	if errors.Is(err, model.NotFound) {
		s.event("deleted", struct{}{})
	}
	// After any other error the stream just ends, and the reader resumes from its cursor.
	return rest.Written{}, nil
}

// follow sends a job until it has finished, for as long as the caller's token stays valid.
func (a *API) follow(s *stream) error {
	for {
		err := a.await(s.Context(), s.JobName(), engine.Changed|engine.Logged, keepAlive, s.send)
		if err != nil || s.ended {
			return err
		}
		if _, err := a.Guard.Authorize(s.Context(), s.Token, trust.Read, s.Path("project")); err != nil {
			return err
		}
	}
}

// send sends what is new of a job. The job has been read before its logs, so a finished job's are whole.
func (s *stream) send(job *store.Job) (ended bool, err error) {
	if !s.begun {
		s.Writer.Header().Set("Content-Type", "text/event-stream")
		s.Writer.Header().Set("Cache-Control", "no-store")
		s.begun = true
	} else {
		time.Sleep(watchGap)
	}
	s.extendDeadline()
	if err := s.sendEvents(job); err != nil {
		return false, err
	}
	if err := s.sendLogs(job); err != nil {
		return false, err
	}
	switch {
	case job.State.Finished():
		s.event("end", job.Summary())
		s.ended = true
	case job.Version != s.version:
		s.event("job", job.Summary())
	default:
		fmt.Fprint(s.Writer, ":\n\n") // a comment, which keeps the connection alive
	}
	s.version = job.Version
	return s.ended, s.flush()
}

func (s *stream) sendEvents(job *store.Job) error {
	events, err := s.store.JobEvents(s.Context(), job.Number, s.cursor.events)
	if err != nil {
		return err
	}
	for _, e := range events {
		s.cursor.events = e.Position
		s.event("event", e.Event)
	}
	return nil
}

func (s *stream) sendLogs(job *store.Job) error {
	if s.logs == nil {
		return nil
	}
	s.logs.Job = job.Number
	for {
		s.logs.After = s.cursor.logs
		entries, _, more, err := s.store.Logs(s.Context(), *s.logs)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			s.cursor.logs = entry.Position
			s.event("log", entry)
		}
		if err := s.flush(); err != nil {
			return err
		}
		s.extendDeadline()
		if !more {
			return nil
		}
	}
}

func (s *stream) flush() error { return http.NewResponseController(s.Writer).Flush() }

func (s *stream) extendDeadline() {
	_ = http.NewResponseController(s.Writer).SetWriteDeadline(time.Now().Add(readerTimeout)) // every writer here supports one
}

func (s *stream) event(kind string, data any) {
	text, _ := json.Marshal(data) // plain data
	fmt.Fprintf(s.Writer, "id: %d-%d\nevent: %s\ndata: %s\n\n", s.cursor.events, s.cursor.logs, kind, text)
}
