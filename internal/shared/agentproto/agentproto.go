// Package agentproto is what an agent and the server say to each other. It is
// internal to Candor.
//
// An agent posts a JoinRequest once, and keeps the credential. With that as its
// bearer token it opens a WebSocket, on which each text frame is one FromAgent
// or FromServer in JSON. Its first frame has Hello, and the answer has Welcome
// or Refusal. Every message is safe to repeat.
package agentproto

import (
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/compress"
)

// An agent speaks Version, and a server accepts every version from OldestVersion to that.
// So servers can be upgraded before agents, and an agent never works for an older server.
// Version 2 has Assignment.Launch and packed reports.
const (
	Version       = 2
	OldestVersion = 1
)

// The routes. Their refusals have Google's error body; one with a 4xx status
// other than 429 is final.
const (
	JoinPath    = "/candor/v1/nodes:join"
	ConnectPath = "/candor/v1/nodes:connect"
	StreamsPath = "/candor/v1/nodes:streams"
)

// Limits that bound what the server holds for one node.
const (
	MaxFrameBytes = 8 << 20
	MaxChunkBytes = compress.MaxBytes // of data in one LogChunk, before it is packed
	MaxBatchBytes = 1 << 20           // of encoded reports in one FromAgent
	// MaxBatchesInFlight is how many frames an agent may have sent and not seen
	// acknowledged.
	MaxBatchesInFlight = 4
)

// JoinRequest trades a join token for the credential of one node.
type JoinRequest struct {
	Name     string `json:"name"`
	Protocol int    `json:"protocol"`
	// AgentID is random and kept in the agent's data folder. It tells an agent
	// that joins again from a second one with the same name.
	AgentID string `json:"agentId"`
}

// JoinResponse answers a JoinRequest.
type JoinResponse struct {
	Credential string `json:"credential"`
}

// FromAgent is one frame from an agent. With nothing but Batch, it is a heartbeat.
type FromAgent struct {
	// Batch counts the frames of this connection from 1; the Hello has none.
	Batch  uint64  `json:"batch,omitempty"`
	Hello  *Hello  `json:"hello,omitempty"`
	Status *Status `json:"status,omitempty"` // set when it has changed
	// Leaving says that the agent is shutting down. It comes no later than the
	// StopShutdown outcomes, and the agent starts nothing after it.
	Leaving bool     `json:"leaving,omitempty"`
	Reports []Report `json:"reports,omitempty"`
}

// Hello opens a connection.
type Hello struct {
	Protocol int `json:"protocol"`
	// Process is random for each run of the agent. While it stays the same, an
	// attempt missing from Attempts never arrived and is sent again. Once it
	// changes, such an attempt has not begun if it was never reported as started.
	Process string `json:"process"`
	BootID  string `json:"bootId"` // the kernel's; a new one means a reboot
	Status  Status `json:"status"`
	// Attempts are all that the agent holds: under way, or with reports that
	// are not yet acknowledged. It will report an end for each.
	Attempts []model.AttemptID `json:"attempts,omitempty"`
	// Logged lets a server that was restored from a backup find the gaps in its logs.
	Logged []LogMark `json:"logged,omitempty"`
}

// LogMark is the last chunk of an attempt's log that a server has acknowledged.
type LogMark struct {
	Attempt model.AttemptID `json:"attempt"`
	Seq     int             `json:"seq"`
}

// Status is the node as its agent sees it.
type Status struct {
	Info model.NodeInfo `json:"info"`
	// Devices is the last good answer of the probes.
	Devices []model.DeviceReport `json:"devices,omitempty"`
	// Probed is false until each probe has answered well once in this run of
	// the agent. Until then a device that is not listed is not taken for gone.
	Probed bool `json:"probed"`
	// Reset is the outcome of the last reset that the agent has finished, if any.
	Reset *ResetResult `json:"reset,omitempty"`
	// Time is by the node's clock, as the frame was sent.
	Time time.Time `json:"time,omitzero"`
}

// Report is one fact about an attempt; one of the fields after Time is set. An
// attempt's reports are sent in order, and Ended is the last.
type Report struct {
	Attempt model.AttemptID `json:"attempt"`
	Seq     int             `json:"seq"` // counts the attempt's reports from 1
	Time    time.Time       `json:"time"`

	Started bool            `json:"started,omitempty"`
	Log     *model.LogChunk `json:"log,omitempty"`
	Event   *model.Event    `json:"event,omitempty"`
	Barrier *int            `json:"barrier,omitempty"` // waits at the runnable of this index
	Step    *model.JobStep  `json:"step,omitempty"`    // at its start and its end
	Samples *Samples        `json:"samples,omitempty"`
	Usage   *model.Usage    `json:"usage,omitempty"` // so far
	// Image is answered with a Pin.
	Image *model.ResolvedImage `json:"image,omitempty"`
	Ended *model.Outcome       `json:"ended,omitempty"`

	// Packed goes with Log, and says that its Data is what compress.Pack has made of it.
	Packed bool `json:"packed,omitempty"`
}

// Pack compresses the report's chunk of log, if it has one that gains by it.
func (r *Report) Pack() {
	if r.Log == nil || r.Packed {
		return
	}
	if data, ok := compress.Pack(r.Log.Data); ok {
		chunk := *r.Log
		chunk.Data = data
		r.Log = &chunk
		r.Packed = true
	}
}

// IsOutput reports whether the report is only to be stored. The others are for the engine.
func (r *Report) IsOutput() bool {
	return r.Log != nil || r.Event != nil || r.Step != nil || r.Samples != nil || r.Usage != nil
}

// Samples is a part of a series. It replaces an earlier one of the same number.
type Samples struct {
	Step        string    `json:"step"`
	Rank        int       `json:"rank"`
	Series      string    `json:"series"`
	Part        int       `json:"part"`
	Data        []float64 `json:"data,omitempty"` // row after row
	Unavailable string    `json:"unavailable,omitempty"`
}

// FromServer is one frame from the server. The agent applies its fields in the
// order in which they stand here.
type FromServer struct {
	// Refusal ends the agent for good, with this message.
	Refusal string   `json:"refusal,omitempty"`
	Welcome *Welcome `json:"welcome,omitempty"`
	// Ack says that all frames up to this Batch are durable. It renews the
	// lease from the moment at which the agent sent that frame.
	Ack     uint64       `json:"ack,omitempty"`
	Assign  []Assignment `json:"assign,omitempty"`
	Stop    []Stop       `json:"stop,omitempty"`
	Release []Release    `json:"release,omitempty"`
	Pin     []Pin        `json:"pin,omitempty"`
	// Limit and Signal go only to a node that has model.FeatureSignals.
	Limit  []Limit  `json:"limit,omitempty"`
	Signal []Signal `json:"signal,omitempty"`
	// Recall ends as StopUnused all prefetched attempts that still wait for a slot, also those of this frame.
	Recall bool `json:"recall,omitempty"`
	// Resume says that an admin resumed the node: forget failed launches.
	Resume bool `json:"resume,omitempty"`
	// UnixUsers replaces the sorted list of users to look for. The node's status says which of them it has.
	UnixUsers []string `json:"unixUsers,omitempty"`
	// Reset goes only to a node that has model.FeatureReset.
	Reset *Reset `json:"reset,omitempty"`
	// DialStreams asks a node that has model.FeatureStreams to open StreamsPath. It comes in a frame of its own.
	DialStreams bool `json:"dialStreams,omitempty"`
}

// Welcome accepts a Hello and starts a lease, counted from when that was sent.
// The same frame stops the attempts that must end. Paused ones that it does not
// stop go on.
type Welcome struct {
	Lease     model.Duration `json:"lease"`
	Heartbeat model.Duration `json:"heartbeat"` // the longest gap between frames
}

// Stop ends an attempt: signal, grace, kill, and no further runnable. The
// outcome has the reason, unless the attempt had already failed or ended.
type Stop struct {
	Attempt model.AttemptID  `json:"attempt"`
	Reason  model.StopReason `json:"reason"`
	// DropOutputs says that the job is being deleted, so that nobody could fetch them. It may follow an earlier Stop.
	DropOutputs bool `json:"dropOutputs,omitempty"`
}

// Release lets an attempt pass its barriers up to a runnable's index.
type Release struct {
	Attempt model.AttemptID `json:"attempt"`
	Through int             `json:"through"`
}

// Pin tells an attempt which images its job has settled on.
type Pin struct {
	Attempt model.AttemptID `json:"attempt"`
	Images  model.Images    `json:"images"`
}
