// Package step is what srun and the agents of its job say to each other. It is internal
// to Candor.
//
// They talk directly, so that a step outlasts the server. Both ends hold the job's one
// key, and accept no other. Srun asks the first node for a place, and holds that
// connection while the step runs. Then it has each of the step's nodes launch its copies.
package step

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"fmt"
	"math/big"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// The variables that tell srun of its job: each node's HOST:PORT, and the key's seed in hex.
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

// Ask is for a part of the allocation.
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

// Conn may be sent on by many at once.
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

// Receive reads a message. A refusal is an error.
func (c *Conn) Receive() (m Message, err error) {
	if err = c.decoder.Decode(&m); m.Refusal != "" {
		err = errors.New(m.Refusal)
	}
	return m, err
}

// Key is a job's.
type Key struct{ config *tls.Config }

// NewKey derives the key from its seed.
func NewKey(seed []byte) (Key, error) {
	if len(seed) != ed25519.SeedSize {
		return Key{}, errors.New("the key of the job's steps is damaged")
	}
	private := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	return Key{&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}, MinVersion: tls.VersionTLS13,
		// The peer's key is compared below, in place of a chain of authorities.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true, SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !private.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end is not of this job")
			}
			return nil
		},
	}}, err
}

const handshakePatience = 5 * time.Second

func shake(ctx context.Context, conn *tls.Conn) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakePatience)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.NetConn().Close())
	}
	return &Conn{Conn: conn, encoder: gob.NewEncoder(conn), decoder: gob.NewDecoder(conn)}, nil
}

// Accept checks who has connected.
func (k Key) Accept(ctx context.Context, conn net.Conn) (*Conn, error) {
	return shake(ctx, tls.Server(conn, k.config))
}

// A node of a job with several listens at a port that the others can work out, or at one of
// the next few if that is taken. They lie below those of jobs' sshds.
const firstPort, portCount, portsTried = 12000, 8000, 8

// Port is the first that a node tries.
func Port(job int64, node int) int {
	return firstPort + int((job*64+int64(node)*portsTried)%(portCount-portsTried))
}

// Listen opens a node's port, on all its addresses.
func Listen(port int) (listener net.Listener, err error) {
	for i := range portsTried {
		if listener, err = net.Listen("tcp", ":"+strconv.Itoa(port+i)); err == nil {
			break
		}
	}
	return listener, err
}

// dialPatience allows for a node that starts later than the script's.
const dialPatience = time.Minute

// Dial connects to a node.
func (k Key) Dial(ctx context.Context, address string) (*Conn, error) {
	host, digits, _ := net.SplitHostPort(address) // dialling will refuse a bad one
	port, _ := strconv.Atoi(digits)
	ctx, cancel := context.WithTimeout(ctx, dialPatience)
	defer cancel()
	var first error
	for try := 0; ctx.Err() == nil; try++ {
		if port >= firstPort+portCount && try > 0 { // the job's only node, which listened before its script began
			break
		}
		raw, err := (&net.Dialer{Timeout: handshakePatience}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port+try%portsTried)))
		if err == nil {
			var conn *Conn
			if conn, err = shake(ctx, tls.Client(raw, k.config)); err == nil {
				return conn, nil
			}
		}
		if try == 0 {
			first = err
		}
		time.Sleep(time.Duration(min(try, 50)) * time.Millisecond)
	}
	return nil, fmt.Errorf("the job's node at %s cannot be reached: %w", address, first)
}
