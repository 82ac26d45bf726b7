package contract

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"

	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// Each message is the lengths of its two parts, a header in JSON, and a body. The body spares
// both processes the decoding of output that they only pass on.
const (
	prefixBytes = 8
	// maxPartBytes leaves room for all that one of the server's frames may hold.
	maxPartBytes = 2 * agentproto.MaxFrameBytes
)

// Conn is one connection. One goroutine may send while another receives.
type Conn struct {
	*net.UnixConn
	in *bufio.Reader
}

// NewConn wraps a connected socket.
func NewConn(socket *net.UnixConn) *Conn { return &Conn{UnixConn: socket, in: bufio.NewReader(socket)} }

// Bytes returns the connection for what follows its last message.
func (c *Conn) Bytes() io.ReadWriteCloser {
	return struct {
		io.Reader
		io.WriteCloser
	}{c.in, c.UnixConn}
}

// Send writes a message, with the reports as its body.
func (c *Conn) Send(header any, reports ...json.RawMessage) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	prefix := make([]byte, prefixBytes)
	parts := net.Buffers{prefix, text}
	bodyBytes := 0
	for i, report := range reports {
		if i > 0 {
			parts = append(parts, comma)
			bodyBytes++
		}
		parts = append(parts, report)
		bodyBytes += len(report)
	}
	binary.LittleEndian.PutUint32(prefix, uint32(len(text)))
	binary.LittleEndian.PutUint32(prefix[4:], uint32(bodyBytes))
	_, err = parts.WriteTo(c.UnixConn)
	return err
}

var comma = []byte(",")

// Receive reads a message into header, and returns its body.
func (c *Conn) Receive(header any) (body []byte, err error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(c.in, prefix[:]); err != nil {
		return nil, err
	}
	headerBytes := binary.LittleEndian.Uint32(prefix[:])
	bodyBytes := binary.LittleEndian.Uint32(prefix[4:])
	if headerBytes > maxPartBytes || bodyBytes > maxPartBytes {
		return nil, fmt.Errorf("a message of %d and %d bytes is over the limit of %d", headerBytes, bodyBytes, maxPartBytes)
	}
	message := make([]byte, headerBytes+bodyBytes)
	if _, err := io.ReadFull(c.in, message); err != nil {
		return nil, err
	}
	return message[headerBytes:], json.Unmarshal(message[:headerBytes], header)
}
