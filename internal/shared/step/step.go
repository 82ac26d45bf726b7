// Package step is the protocol by which a job's script starts steps on the job's nodes.
// Its client is srun, and its servers are the agents. It is internal to Candor.
//
// They talk directly, so that a step outlasts Candor's server. Both ends hold the job's one
// key, and accept no other. The client learns from the first node what the job has, asks for a part of
// that, and holds the connection while the step runs. Then it has each of the step's nodes launch its copies.
//
// A client outside the job says the same things through a Tunnel.
package step

import (
	"encoding/gob"
	"errors"
	"net"
	"sync"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// The variables that tell the client of its job: each node's HOST:PORT, and the key's seed in hex.
const (
	NodesVariable = "CANDOR_STEP_NODES"
	KeyVariable   = "CANDOR_STEP_KEY"
)

// Message has one of its fields set, with Rank for those that concern one copy.
type Message struct {
	// These pass between the client and the first node, in this order.
	Describe  bool
	Prefixes  []string    // goes with Describe, and asks for the script's variables that begin so
	Job       []Resources // what the job has on each node
	Variables []string    // goes with Job, as NAME=VALUE
	Ask       *Ask
	Waiting   bool // other steps hold what was asked for
	Grant     *Grant

	// The first node sends this to the others. Each answers with a Job of itself alone.
	DescribeNode bool

	// These go to each of the step's nodes. Each Input is answered with InputTaken; see InputWindow.
	Launch *Launch
	Input  []byte
	EOF    bool         // of the input
	Signal int          // for all processes of all copies
	Stop   bool         // end all copies, with the job's grace period
	Resize *stream.Size // of the copies' terminals

	Rank           int
	Stdout, Stderr []byte
	Channel        []byte // to or from a copy; see Launch.WithChannel
	InputTaken     bool
	Exit           *model.Outcome // of a copy; to the first node, of the whole step
	Notice         string         // a sentence for the user
	JobEnd         *JobEnd        // comes before the copies' exits, and only to a client outside the job
	Refusal        string
}

// InputWindow is how many Inputs a client outside the job may leave unanswered, so that a long round trip does
// not slow it down. Within the job it is one, which is all that a node of an earlier release holds.
const InputWindow = 8

// JobEnd says why a step's job is ending. It is empty if the job's script has exited.
type JobEnd struct {
	TimedOut bool
	Stopped  model.StopReason
}

// Grant answers an Ask once what it needs is free.
type Grant struct {
	Step   int
	Shares []Share // on each of the job's nodes
}

// Launch starts copies of a command on one node.
type Launch struct {
	Step   int
	Copies []Copy
	Env    []string
	Dir    string
	// FromOutside says that the client is not within the job. Env then adds to what the node gives every script.
	FromOutside bool
	// DirIsOptional goes with FromOutside. It lets the copies run in the task's own folder if they cannot enter Dir.
	DirIsOptional bool
	// Starter is one of model.Launch.Commands. It is run with each copy's arguments.
	Starter string
	// Epilog has the arguments with which the Starter is run again after each copy, if any.
	Epilog []string
	// MemoryMiB is the most that the copies may hold together, on a node that enforces memory. 0 is no limit.
	MemoryMiB int
	// WithChannel gives each copy a socket to the client, as the descriptor ChannelFD.
	WithChannel bool
	// DevicesVariable names a variable that lists a copy's accelerators by their numbers on the node.
	DevicesVariable string
}

const (
	// StartedFD is for the Starter to close as it becomes the command. The copy is measured from then on.
	StartedFD = 3
	// ChannelFD is where a copy finds its channel. It lies above the descriptors that scripts take for themselves.
	ChannelFD = 13
)

// Copy is one process of a step.
type Copy struct {
	Rank       int
	Args, Env  []string // Env adds to the launch's
	Devices    Devices
	ReadsInput bool
	// Terminal, if set, is the size of a terminal that takes the place of the copy's three pipes.
	Terminal *stream.Size
}

// Conn is a connection between a client and a node. Several goroutines may send on it at once.
type Conn struct {
	net.Conn
	mu      sync.Mutex
	encoder *gob.Encoder
	decoder *gob.Decoder
}

// NewConn speaks the protocol on a connection whose peer has been checked.
func NewConn(conn net.Conn) *Conn {
	return &Conn{Conn: conn, encoder: gob.NewEncoder(conn), decoder: gob.NewDecoder(conn)}
}

// Send writes a message.
func (c *Conn) Send(m Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.encoder.Encode(m)
}

// Receive reads a message. A refusal comes back as an error.
func (c *Conn) Receive() (Message, error) {
	var m Message
	if err := c.decoder.Decode(&m); err != nil {
		return Message{}, err
	}
	switch m.Refusal {
	case "":
		return m, nil
	case ErrTooLarge.Error():
		return m, ErrTooLarge
	}
	return m, errors.New(m.Refusal)
}
