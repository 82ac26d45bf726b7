// Package logapi serves jobs' logs as Cloud Logging's ListLogEntries does. It is
// internal to Candor.
package logapi

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/logging/apiv2/loggingpb"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/candor-batch/candor/internal/control/trust"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/filter"
	"github.com/candor-batch/candor/server/rest"
	"github.com/candor-batch/candor/store"
)

const (
	chunksAtOnce = 100
	// A page ends early once it is this large, or has taken this long. As on Google,
	// it may then be empty and still have a token.
	maxPageBytes  = 2 << 20
	searchTimeout = 2 * time.Second
	// entryOverheadBytes is about what an entry takes besides its line.
	entryOverheadBytes = 512
)

// Service reads logs.
type Service struct{ Store *store.Store }

// cursor points at a line.
type cursor struct {
	store.LogPlace
	Skip int // how many lines of the chunk have been gone through
}

// List reads a page of entries, one for each line.
func (s *Service) List(ctx context.Context, caller trust.Caller, r *loggingpb.ListLogEntriesRequest) (*loggingpb.ListLogEntriesResponse, error) {
	q, err := searchOf(caller, r)
	if err != nil {
		return nil, err
	}
	expr, err := filter.ParseLogs(r.GetFilter())
	if err != nil {
		return nil, err
	}
	size, err := rest.PageSize(int(r.GetPageSize()), rest.MaxPageSize)
	if err != nil {
		return nil, err
	}
	// The token is not tied to the filter, because Google's SDK gives each page a new lower bound of time.
	pager := rest.NewPager[cursor](q.Projects, q.Descending)
	from, err := pager.Parse(r.GetPageToken())
	if err != nil {
		return nil, err
	}
	matches, err := compile(expr)
	if err != nil {
		return nil, err
	}
	narrow(&q, expr)

	page := &pageBuilder{size: size, descending: q.Descending, matches: matches, deadline: time.Now().Add(searchTimeout), next: from}
	page.verbatim = isFromNextflow(r)
	for {
		q.From = page.next.LogPlace
		chunks, err := s.Store.SearchLogs(ctx, q)
		if err != nil {
			return nil, err
		}
		for i := range chunks {
			if fitted := page.addChunk(&chunks[i]); !fitted {
				return &loggingpb.ListLogEntriesResponse{Entries: page.entries, NextPageToken: pager.Token(page.next)}, nil
			}
		}
		if len(chunks) < chunksAtOnce {
			return &loggingpb.ListLogEntriesResponse{Entries: page.entries}, nil
		}
	}
}

// isFromNextflow recognizes the filter with which Nextflow reads a task's output: it asks for a job by its uid under both of
// Google's resource types. Nextflow joins the entries with nothing between them, while other readers add a line's end.
func isFromNextflow(r *loggingpb.ListLogEntriesRequest) bool {
	return strings.Contains(r.GetFilter(), "generic_task") && strings.Contains(r.GetFilter(), "labels.job_uid")
}

// pageBuilder collects the matching lines of chunks until the page is full.
type pageBuilder struct {
	size       int
	descending bool
	verbatim   bool
	matches    predicate
	deadline   time.Time

	entries []*loggingpb.LogEntry
	bytes   int
	next    cursor
}

func (p *pageBuilder) isFull() bool {
	return len(p.entries) == p.size || p.bytes > maxPageBytes || time.Now().After(p.deadline)
}

// addChunk goes through a chunk from the cursor on. It reports false if the page fills before the chunk's end.
func (p *pageBuilder) addChunk(chunk *store.FoundLog) bool {
	if chunk.Position != p.next.Position {
		p.next = cursor{LogPlace: store.LogPlace{Time: chunk.Time, Position: chunk.Position}}
	}
	if p.next.Skip < 0 { // only a token that the caller has altered says so
		return true
	}
	lines := slices.Collect(bytes.Lines(chunk.Data))
	entries := newEntries(chunk)
	for ; p.next.Skip < len(lines); p.next.Skip++ {
		if p.isFull() {
			return false
		}
		n := p.next.Skip
		if p.descending {
			n = len(lines) - 1 - n
		}
		if e := entries.of(n, lines[n], p.verbatim); p.matches(e) {
			p.entries = append(p.entries, e)
			p.bytes += len(lines[n]) + entryOverheadBytes
		}
	}
	return true
}

func searchOf(caller trust.Caller, r *loggingpb.ListLogEntriesRequest) (q store.LogSearch, err error) {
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
		if err := caller.Check(trust.Read, project); err != nil {
			return q, err
		}
		q.Projects = append(q.Projects, project)
	}
	if len(q.Projects) == 0 {
		return q, model.InvalidArgument.Errorf("resourceNames is required: projects/PROJECT")
	}
	return q, nil
}

// Routes declares the method, for REST and for gRPC.
func (s *Service) Routes() []rest.Route {
	return []rest.Route{{
		Operation: "listLogEntries", RPC: loggingpb.LoggingServiceV2_ListLogEntries_FullMethodName,
		Rule: trust.Read, ServedBy: rest.AnyServer, Handler: s.listLogEntries,
	}}
}

func (s *Service) listLogEntries(r *rest.Request) (any, error) {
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
}
