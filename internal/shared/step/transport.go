package step

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"strconv"
	"time"
)

// Key is the one key of a job, with which both ends of a connection prove that they belong to it.
type Key struct{ config *tls.Config }

// protocol changes whenever one end would misread the other's messages.
const protocol = "candor-steps-2"

// ErrOtherRelease refuses a peer that speaks another version of the protocol.
var ErrOtherRelease = errors.New("the command and the node's agent are of different releases of Candor")

// NewKey derives the key from its seed.
func NewKey(seed []byte) (Key, error) {
	if len(seed) != ed25519.SeedSize {
		return Key{}, errors.New("the key of the job's steps is damaged")
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return Key{}, err
	}
	return Key{&tls.Config{
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{protocol},
		SessionTicketsDisabled: true,
		ClientAuth:             tls.RequireAnyClientCert,
		// VerifyConnection compares the peer's key, in place of a chain of authorities.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end is not of this job")
			}
			return nil
		},
	}}, nil
}

const (
	handshakeTimeout = 5 * time.Second
	// dialTimeout allows for a node that starts later than the script's.
	dialTimeout = time.Minute
)

func handshake(ctx context.Context, conn *tls.Conn) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, conn.NetConn().Close())
	}
	c := NewConn(conn)
	if conn.ConnectionState().NegotiatedProtocol != protocol {
		_ = c.Send(Message{Refusal: ErrOtherRelease.Error()}) // It is the peer's last chance to learn why.
		return nil, errors.Join(ErrOtherRelease, conn.Close())
	}
	return c, nil
}

// Accept checks who has connected.
func (k Key) Accept(ctx context.Context, conn net.Conn) (*Conn, error) {
	return handshake(ctx, tls.Server(conn, k.config))
}

// In a job of several nodes, each listens on a port that the others can work out, or on one
// of the next few if that is taken. These ports lie below those of jobs' SSH servers.
const (
	firstPort  = 12000
	portCount  = 8000
	portsTried = 8
)

// Port is the first port that a node tries.
func Port(job int64, node int) int {
	return firstPort + int((job*64+int64(node)*portsTried)%(portCount-portsTried))
}

// Listen opens a node's port, on all its addresses.
func Listen(port int) (listener net.Listener, err error) {
	for i := range portsTried {
		listener, err = net.Listen("tcp", ":"+strconv.Itoa(port+i))
		if err == nil {
			return listener, nil
		}
	}
	return nil, err
}

// Dial connects to a node. It tries each port that the node may have taken, until the node listens.
func (k Key) Dial(ctx context.Context, address string) (*Conn, error) {
	host, digits, _ := net.SplitHostPort(address) // Dialling refuses a bad address.
	port, _ := strconv.Atoi(digits)
	// The only node of a job lets the kernel choose its port, and listens before the script begins.
	isOnlyNode := port >= firstPort+portCount
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var firstErr error
	for try := 0; ; try++ {
		conn, err := k.dialOnce(ctx, host, port+try%portsTried)
		if err == nil {
			return conn, nil
		}
		isOtherRelease := errors.Is(err, ErrOtherRelease)
		if try == 0 || isOtherRelease {
			firstErr = err
		}
		if isOnlyNode || isOtherRelease || ctx.Err() != nil {
			return nil, fmt.Errorf("the job's node at %s cannot be reached: %w", address, firstErr)
		}
		time.Sleep(time.Duration(min(try, 50)) * time.Millisecond)
	}
}

func (k Key) dialOnce(ctx context.Context, host string, port int) (*Conn, error) {
	dialer := net.Dialer{Timeout: handshakeTimeout}
	raw, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return handshake(ctx, tls.Client(raw, k.config))
}
