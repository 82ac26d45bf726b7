// Package pmi is the server side of MPICH's Process Management Interface, in versions 1 and 2 of its wire
// protocol. Through it, the ranks of an MPI program learn of each other. It does no I/O, and is internal to Candor.
package pmi

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The limits of what ranks may send.
const (
	maxKeyBytes     = 64
	maxValueBytes   = 1024
	maxCommandBytes = 64 << 10
	// maxEntriesPerRank bounds all stored values together, for each rank of the program.
	maxEntriesPerRank = 1024
)

// Reply is some bytes for one rank.
type Reply struct {
	Rank int
	Data []byte
}

// AbortError says that a rank has asked to end the whole program.
type AbortError struct{ Rank, ExitCode int }

func (e *AbortError) Error() string {
	return fmt.Sprintf("task %d has aborted the MPI program", e.Rank)
}

// Server serves the ranks of one program. It is not safe for concurrent use. After any error, the program cannot go on.
type Server struct {
	name    string
	clients []*client
	values  map[entry]string
	mapping string

	inBarrier []waiter
	awaiting  []waiter // for an attribute of a node
	firstGone *client  // the first that has exited
	replies   []Reply
}

// entry is a key within the program's own values, a node's attributes, or the names of services.
type entry struct {
	space int // a node's index, or one of the two below
	key   string
}

const (
	programSpace = -1
	serviceSpace = -2
)

// client is one rank.
type client struct {
	rank, node int
	version    int // 0 outside its init and its finalize
	unread     []byte
	isWaiting  bool
}

// waiter is a request whose answer is due later.
type waiter struct {
	client  *client
	request fields
}

// fields are a command's keys and values.
type fields map[string]string

// NewServer takes a name for the program, and the index of each rank's node.
func NewServer(name string, nodes []int) *Server {
	s := &Server{name: name, values: map[entry]string{}, mapping: processMapping(nodes)}
	for rank, node := range nodes {
		s.clients = append(s.clients, &client{rank: rank, node: node})
	}
	return s
}

// Receive takes what a rank has sent, and returns what is to be sent in turn.
func (s *Server) Receive(rank int, data []byte) ([]Reply, error) {
	c := s.clients[rank]
	c.unread = append(c.unread, data...)
	s.replies = nil
	for {
		request, err := c.next()
		if err != nil {
			return nil, fmt.Errorf("task %d has broken the PMI protocol: %w", rank, err)
		}
		if request == nil {
			return s.replies, nil
		}
		handle := s.handleV1
		if c.version == 2 {
			handle = s.handleV2
		}
		if err := handle(c, request); err != nil {
			return nil, err
		}
	}
}

// Exited notes the end of a rank. It fails if others wait for that rank in vain.
func (s *Server) Exited(rank int) error {
	if s.firstGone == nil {
		s.firstGone = s.clients[rank]
	}
	return s.checkBarrier()
}

// IsMember reports whether a rank has joined the program and not left it, so that the others depend on it.
func (s *Server) IsMember(rank int) bool { return s.clients[rank].version != 0 }

func (s *Server) checkBarrier() error {
	if s.firstGone != nil && len(s.inBarrier) > 0 {
		return fmt.Errorf("task %d has ended, and the MPI program's other tasks wait for it", s.firstGone.rank)
	}
	return nil
}

// enterBarrier answers all ranks once all have entered.
func (s *Server) enterBarrier(c *client, request fields) error {
	if c.isWaiting {
		return fmt.Errorf("task %d has entered a PMI barrier twice", c.rank)
	}
	c.isWaiting = true
	s.inBarrier = append(s.inBarrier, waiter{c, request})
	if len(s.inBarrier) < len(s.clients) {
		return s.checkBarrier()
	}
	for _, w := range s.inBarrier {
		w.client.isWaiting = false
		if w.client.version == 2 {
			s.answerV2(w.client, w.request, nil)
		} else {
			s.answerV1(w.client, "barrier_out", nil)
		}
	}
	s.inBarrier = nil
	return nil
}

var (
	errNotFound    = errors.New("not_found")
	errUnsupported = errors.New("not_supported_by_srun")
)

// put stores a value. Its errors are single words, as version 1 needs.
func (s *Server) put(space int, key, value string) error {
	_, exists := s.values[entry{space, key}]
	switch {
	case key == "" || len(key) > maxKeyBytes || len(value) > maxValueBytes:
		return errors.New("bad_length")
	case !exists && len(s.values) >= maxEntriesPerRank*len(s.clients):
		return errors.New("too_many_keys")
	}
	s.values[entry{space, key}] = value
	return nil
}

const mappingKey = "PMI_process_mapping"

func (s *Server) get(space int, key string) (value string, found bool) {
	if space == programSpace && key == mappingKey {
		return s.mapping, s.mapping != ""
	}
	value, found = s.values[entry{space, key}]
	return value, found
}

// processMapping says which ranks share a node, as blocks of a first node, a count of nodes and the ranks on each.
// Ranks beyond the last block repeat the pattern. It is empty if it would be too long, and ranks then compare their hosts.
func processMapping(nodes []int) string {
	type block struct{ first, nodes, ranks int }
	var blocks []block
	for rest := nodes[:period(nodes)]; len(rest) > 0; {
		run := 1
		for run < len(rest) && rest[run] == rest[0] {
			run++
		}
		last := len(blocks) - 1
		if last >= 0 && blocks[last].ranks == run && blocks[last].first+blocks[last].nodes == rest[0] {
			blocks[last].nodes++
		} else {
			blocks = append(blocks, block{first: rest[0], nodes: 1, ranks: run})
		}
		rest = rest[run:]
	}
	var text strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.first, b.nodes, b.ranks)
	}
	mapping := "(vector" + text.String() + ")"
	if len(mapping) >= maxValueBytes {
		return ""
	}
	return mapping
}

// period is the number of ranks after which they return to the first node, if they then repeat their pattern.
// Otherwise it is the number of all ranks.
func period(nodes []int) int {
	for i := 1; i < len(nodes); i++ {
		if nodes[i] != nodes[0] || nodes[i-1] == nodes[0] {
			continue
		}
		if slices.Equal(nodes[i:], nodes[:len(nodes)-i]) {
			return i
		}
		break
	}
	return len(nodes)
}
