package model

import "time"

// The types of status event, in Google's names.
const (
	EventStatusChanged   = "STATUS_CHANGED"
	EventOperationalInfo = "OPERATIONAL_INFO"
	EventRunnable        = "RUNNABLE_EVENT"
	EventBarrierReached  = "BARRIER_REACHED_EVENT"
	EventCustom          = "RUNNABLE_CUSTOM_EVENT"
)

// PriorityLowered begins the event of a job whose queue has capped its priority. Clients look for it.
const PriorityLowered = "The priority is lowered"

// Event is a status event of a job or a task.
type Event struct {
	Type        string    `json:"type"`
	Description string    `json:"description"`
	Time        time.Time `json:"time"`
}

// Stream is where a piece of log came from.
type Stream string

// The streams of a task's log.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
	// Notice is what Candor must tell whoever reads the output, such as a timeout, a
	// failed launch or a cut. Its chunks are whole lines.
	Notice Stream = "notice"
	// AgentLog is the agent's routine record, in Google's wording. Its chunks are whole lines.
	AgentLog Stream = "agent"
)

// LogChunk is a run of bytes from one stream of one runnable. It may hold any
// bytes, and may end within a line.
type LogChunk struct {
	Runnable int       `json:"runnable"`
	Stream   Stream    `json:"stream"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// NewNotice is a line of Candor's own for a task's log.
func NewNotice(text string) *LogChunk {
	return &LogChunk{Stream: Notice, Time: time.Now().UTC(), Data: []byte("candor: " + text + "\n")}
}

// LogEntry is a chunk with the attempt that wrote it.
type LogEntry struct {
	Task    int `json:"task"`
	Attempt int `json:"attempt"`
	LogChunk
	Position int64 `json:"-"` // in the order of arrival
}

// LogPage is a stretch of a job's logs, in the order in which they arrived.
type LogPage struct {
	Entries []LogEntry `json:"entries"`
	Cursor  string     `json:"cursor"` // resumes after the last entry
	More    bool       `json:"more"`   // further entries can be read at once
	Done    bool       `json:"done"`   // the job has finished, and this is the end
}
