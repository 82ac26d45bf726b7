package candorapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/candor-batch/candor/internal/control/engine"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	// keepAlive is also how often a stream's token is checked again.
	keepAlive = 15 * time.Second
	// readerPatience is how long a reader may take over one page.
	readerPatience = time.Minute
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
}

func (a *API) watchJob(r *rest.Request) (any, error) {
	s := &stream{Request: r, store: a.Store, version: -1}
	if cursor := cmp.Or(r.Header.Get("Last-Event-ID"), r.Query.Get("cursor")); cursor != "" {
		if _, err := fmt.Sscanf(cursor, "%d-%d", &s.cursor.events, &s.cursor.logs); err != nil {
			return nil, model.InvalidArgument.Errorf("cursor %q is not the id of one of this route's events", cursor)
		}
	}
	if !r.Query.Has("logs") || r.Bool("logs") {
		if s.logs = (&store.LogQuery{}); r.Query.Has("task") {
			s.logs.Task = new(r.Int("task"))
		}
	}
	for finished := false; !finished; {
		err := a.await(r.Context(), r.JobName(), engine.Changed|engine.Logged, keepAlive, func(job *store.Job) (_ bool, err error) {
			finished, err = s.send(job)
			return finished, err
		})
		if err == nil && !finished {
			_, err = a.Guard.Authorize(r.Context(), r.Token, auth.Read, r.Path("project"))
		}
		if err != nil && !s.begun {
			return nil, err
		} else if errors.Is(err, model.NotFound) {
			s.event("deleted", struct{}{})
		}
		finished = finished || err != nil // after any other error, the reader resumes
	}
	return rest.Written{}, nil
}

// send is given the job before its logs are read, so a finished job's are whole.
func (s *stream) send(job *store.Job) (finished bool, err error) {
	if !s.begun {
		s.Writer.Header().Set("Content-Type", "text/event-stream")
		s.Writer.Header().Set("Cache-Control", "no-store")
		s.begun = true
	} else {
		time.Sleep(watchGap)
	}
	control := http.NewResponseController(s.Writer)
	_ = control.SetWriteDeadline(time.Now().Add(readerPatience)) // every writer here has one
	events, err := s.store.JobEvents(s.Context(), job.Number, s.cursor.events)
	for _, e := range events {
		s.cursor.events = e.Position
		s.event("event", e.Event)
	}
	for more := s.logs != nil; more && err == nil; {
		var entries []model.LogEntry
		s.logs.Job, s.logs.After = job.Number, s.cursor.logs
		if entries, _, more, err = s.store.Logs(s.Context(), *s.logs); err == nil {
			for _, entry := range entries {
				s.cursor.logs = entry.Position
				s.event("log", entry)
			}
			err = errors.Join(control.Flush(), control.SetWriteDeadline(time.Now().Add(readerPatience)))
		}
	}
	switch {
	case err != nil:
		return false, err
	case job.State.Finished():
		s.event("end", job.Summary())
	case job.Version != s.version:
		s.event("job", job.Summary())
	default:
		fmt.Fprint(s.Writer, ":\n\n")
	}
	s.version = job.Version
	return job.State.Finished(), control.Flush()
}

func (s *stream) event(kind string, data any) {
	text, _ := json.Marshal(data) // plain data
	fmt.Fprintf(s.Writer, "id: %d-%d\nevent: %s\ndata: %s\n\n", s.cursor.events, s.cursor.logs, kind, text)
}
