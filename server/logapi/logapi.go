// Package logapi serves jobs' logs as Cloud Logging's ListLogEntries does. It is
// internal to Candor.
package logapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/logging/apiv2/loggingpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/auth"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	chunksAtOnce = 100
	// A page ends early once it is this large, or has taken this long. As on Google,
	// it may then be empty and still have a token.
	maxPageBytes   = 2 << 20
	searchPatience = 2 * time.Second
)

// Service reads logs.
type Service struct{ Store *store.Store }

// place is that of a line.
type place struct {
	store.LogPlace
	Skip int // lines of the chunk that have been gone through
}

// List reads a page of entries, one for each line.
func (s *Service) List(ctx context.Context, caller auth.Caller, r *loggingpb.ListLogEntriesRequest) (*loggingpb.ListLogEntriesResponse, error) {
	q, err := searchOf(caller, r)
	expr, filterErr := filter.ParseLogs(r.GetFilter())
	size, sizeErr := rest.PageSize(int(r.GetPageSize()), rest.MaxPageSize)
	// Not tied to the filter: Google's SDK gives each page a new lower bound of time.
	pager := rest.NewPager[place](q.Projects, q.Descending)
	from, tokenErr := pager.Place(r.GetPageToken())
	if err := cmp.Or(err, filterErr, sizeErr, tokenErr); err != nil {
		return nil, err
	}
	matches, err := compile(expr)
	if err != nil {
		return nil, err
	}
	narrow(&q, expr)

	page, pageBytes := &loggingpb.ListLogEntriesResponse{}, 0
	for began := time.Now(); ; {
		q.From = from.LogPlace
		chunks, err := s.Store.SearchLogs(ctx, q)
		if err != nil {
			return nil, err
		}
		for i := range chunks {
			chunk := &chunks[i]
			lines := slices.Collect(bytes.Lines(chunk.Data))
			if chunk.Position != from.Position {
				from = place{LogPlace: store.LogPlace{Time: chunk.Time, Position: chunk.Position}}
			}
			for entries := newEntries(chunk); from.Skip >= 0 && from.Skip < len(lines); from.Skip++ {
				if len(page.Entries) == size || pageBytes > maxPageBytes || time.Since(began) > searchPatience {
					page.NextPageToken = pager.Token(from)
					return page, nil
				}
				n := from.Skip
				if q.Descending {
					n = len(lines) - 1 - n
				}
				if e := entries.of(n, lines[n]); matches(e) {
					page.Entries, pageBytes = append(page.Entries, e), pageBytes+len(lines[n])+512
				}
			}
		}
		if len(chunks) < chunksAtOnce {
			return page, nil
		}
	}
}

func searchOf(caller auth.Caller, r *loggingpb.ListLogEntriesRequest) (q store.LogSearch, err error) {
	q.Limit = chunksAtOnce
	switch order := strings.Join(strings.Fields(r.GetOrderBy()), " "); order {
	case "", "timestamp", "timestamp asc":
	case "timestamp desc":
		q.Descending = true
	default:
		return q, model.InvalidArgument.Errorf(`orderBy must be "timestamp asc" or "timestamp desc", not %q`, order)
	}
	for _, name := range r.GetResourceNames() {
		project, ok := strings.CutPrefix(name, "projects/")
		if !ok || project == "" || strings.Contains(project, "/") {
			return q, model.InvalidArgument.Errorf("resourceNames: %q must have the form projects/PROJECT", name)
		}
		if err := caller.Check(auth.Read, project); err != nil {
			return q, err
		}
		q.Projects = append(q.Projects, project)
	}
	if len(q.Projects) == 0 {
		return q, model.InvalidArgument.Errorf("resourceNames is required: projects/PROJECT")
	}
	return q, nil
}

// Routes serves the method over REST.
func (s *Service) Routes(router *rest.Router) {
	router.Handle("listLogEntries", auth.Read, func(r *rest.Request) (any, error) {
		var body json.RawMessage
		if err := r.Decode(&body); err != nil {
			return nil, err
		}
		request := &loggingpb.ListLogEntriesRequest{}
		if err := protojson.Unmarshal(body, request); err != nil {
			return nil, model.InvalidArgument.Errorf("the body: %v", err)
		}
		page, err := s.List(r.Context(), r.Caller, request)
		if err != nil {
			return nil, err
		}
		answer, err := protojson.MarshalOptions{UseEnumNumbers: r.EnumNumbers}.Marshal(page)
		return rest.JSON(answer), err
	})
}
