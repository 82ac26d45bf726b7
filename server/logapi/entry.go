package logapi

import (
	"bytes"
	"fmt"
	"strings"

	"cloud.google.com/go/logging/apiv2/loggingpb"
	"google.golang.org/genproto/googleapis/api/monitoredres"
	level "google.golang.org/genproto/googleapis/logging/type"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// entries makes the entries of one chunk, which share all but their payloads.
type entries struct {
	*store.FoundLog
	logName  string
	severity level.LogSeverity
	resource *monitoredres.MonitoredResource
	labels   map[string]string
}

func newEntries(chunk *store.FoundLog) *entries {
	e := &entries{FoundLog: chunk, logName: "batch_task_logs", severity: level.LogSeverity_INFO, labels: map[string]string{}}
	switch chunk.Stream {
	case model.AgentLog:
		e.logName = "batch_agent_logs"
	case model.Stderr:
		e.severity = level.LogSeverity_ERROR
	case model.Notice: // Engines show all of batch_task_logs as the task's own output.
		e.logName = "batch_agent_logs"
		e.severity = level.LogSeverity_WARNING
	}
	e.logName = "projects/" + chunk.Name.Project + "/logs/" + e.logName
	e.resource = &monitoredres.MonitoredResource{Type: "batch.googleapis.com/Job", Labels: map[string]string{
		"job_id": chunk.UID, "location": chunk.Name.Location, "resource_container": chunk.Name.Project,
	}}
	for _, label := range chunk.Labels {
		key, value, _ := strings.Cut(label, "=")
		e.labels[key] = value
	}
	e.labels["job_uid"] = chunk.UID
	e.labels["task_id"] = fmt.Sprintf("%s-group0-%d", chunk.UID, chunk.Task)
	e.labels["task_group_name"] = chunk.Name.Group()
	e.labels["hostname"] = chunk.Node
	return e
}

// of makes the entry of a line. A verbatim one is always text, and keeps the line's end.
func (e *entries) of(number int, line []byte, verbatim bool) *loggingpb.LogEntry {
	if !verbatim {
		line = bytes.TrimSuffix(line, []byte("\n"))
	}
	entry := &loggingpb.LogEntry{
		LogName: e.logName, Resource: e.resource, Labels: e.labels, Severity: e.severity, Timestamp: timestamppb.New(e.Time),
		InsertId: fmt.Sprintf("%013d-%06d", e.Position, number), // Clients order equal times by it.
	}
	object := &structpb.Struct{}
	if !verbatim && bytes.HasPrefix(line, []byte("{")) && protojson.Unmarshal(line, object) == nil {
		if severity, named := level.LogSeverity_value[strings.ToUpper(object.GetFields()["severity"].GetStringValue())]; named {
			entry.Severity = level.LogSeverity(severity)
			delete(object.Fields, "severity")
		}
		entry.Payload = &loggingpb.LogEntry_JsonPayload{JsonPayload: object}
	} else {
		entry.Payload = &loggingpb.LogEntry_TextPayload{TextPayload: strings.ToValidUTF8(string(line), "\uFFFD")}
	}
	return entry
}
