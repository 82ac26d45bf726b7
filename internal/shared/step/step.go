// Package step is the protocol by which a job's script starts steps on the job's nodes.
// Its client is srun, and its servers are the agents. It is internal to Candor.
//
// They talk directly, so that a step outlasts Candor's server. Both ends hold the job's one
// key, and accept no other. The client asks the first node for CPUs, and holds that
// connection while the step runs. Then it has each of the step's nodes launch its copies.
package step

import (
	"encoding/gob"
	"errors"
	"net"
	"sync"

	"github.com/candor-batch/candor/internal/model"
)

// The variables that tell the client of its job: each node's HOST:PORT, and the key's seed in hex.
const (
	NodesVariable = "CANDOR_STEP_NODES"
	KeyVariable   = "CANDOR_STEP_KEY"
)

// Message has one of its fields set, with Rank for Output and Exit.
type Message struct {
	Ask    *Ask
	Grant  *Grant
	Launch *Launch
	Input  []byte
	EOF    bool // of the input
	Stop   bool // end all copies

	Rank           int
	Stdout, Stderr []byte
	Exit           *model.Outcome // of a copy; to the first node, of the whole step
	Refusal        string
}

// Ask requests a part of the allocation.
type Ask struct {
	Name         string
	Tasks        int
	CPUsPerTask  int
	Nodes        []int // the indexes to choose from
	NodeCount    int   // 0 for as many as it takes
	TasksPerNode int   // 0 for as many as fit
	Overlap      bool  // share the CPUs with other steps
}

// Grant answers an Ask once its CPUs are free.
type Grant struct {
	Step  int
	Tasks []int // on each of the job's nodes
}

// Launch starts copies of a command on one node.
type Launch struct {
	Step             int
	FirstRank, Tasks int
	Args, Env        []string
	Dir              string
}

// Conn is a connection between a client and a node. Several goroutines may send on it at once.
type Conn struct {
	net.Conn
	mu      sync.Mutex
	encoder *gob.Encoder
	decoder *gob.Decoder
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
