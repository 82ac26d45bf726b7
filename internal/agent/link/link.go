// Package link is an agent's way to its server: joining, dialling and frames. It
// is internal to Candor.
package link

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"

	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/stream"
)

// Server is where an agent dials.
type Server struct {
	Address string
	url     string
	client  *http.Client
}

// Parse checks the servers' addresses: http:// or https:// URLs with commas
// between them, or one unix:PATH. With caFile, only the certificates in that file
// are trusted.
func Parse(addresses, caFile string) ([]*Server, error) {
	authority, err := ReadAuthority(caFile)
	if err != nil {
		return nil, err
	}
	routes, err := Routes(addresses, authority)
	if err != nil {
		return nil, err
	}
	// A redirect would turn the join into a GET, or carry its token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	servers := make([]*Server, len(routes))
	for i, route := range routes {
		route.Transport.DisableKeepAlives = true
		servers[i] = &Server{Address: route.address, url: route.URL.String(), client: &http.Client{Transport: route.Transport, CheckRedirect: stay}}
	}
	return servers, nil
}

// Refusal is an answer that asking again would not change.
type Refusal struct {
	Status  int // of HTTP; 0 if it came in a frame
	Message string
}

func (r *Refusal) Error() string { return r.Message }

const maxAnswerBytes = 64 << 10

// answerError reads an answer that is not the one hoped for. A node that has
// joined tries again whatever a proxy says in its server's absence, even after a 404.
func answerError(response *http.Response, joined bool) error {
	var body struct{ Error struct{ Message string } }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&body) // A proxy's answer has another form.
	message := cmp.Or(body.Error.Message, "the server answered "+response.Status)
	status := response.StatusCode
	isFromProxy := joined && body.Error.Message == ""
	isTransient := isFromProxy || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	if status/100 == 4 && !isTransient {
		return &Refusal{Status: status, Message: message}
	}
	return errors.New(message)
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// Join trades a join token for the node's own credential.
func (s *Server) Join(ctx context.Context, token string, join agentproto.JoinRequest) (string, error) {
	body, err := json.Marshal(join)
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+agentproto.JoinPath, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header = bearer(token)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		// Once it has joined, a node treats a bad certificate as an outage, and tries again.
		return "", &Refusal{Message: fmt.Sprintf("%v; if the server has its own authority, name that with --ca-file", untrusted)}
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", answerError(response, false)
	}
	var joined agentproto.JoinResponse
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&joined); err != nil || joined.Credential == "" {
		return "", fmt.Errorf("%s does not answer as a Candor server does", s.url)
	}
	return joined.Credential, nil
}

// Dial opens a connection.
func (s *Server) Dial(ctx context.Context, credential string) (*Conn, error) {
	c := &Conn{LocalAddress: "127.0.0.1"}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if local, ok := got.Conn.LocalAddr().(*net.TCPAddr); ok {
			c.LocalAddress = local.IP.String()
		}
	}})
	socket, err := s.dialSocket(ctx, agentproto.ConnectPath, credential)
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(agentproto.MaxFrameBytes)
	c.socket = socket
	return c, nil
}

// DialStreams opens the connection on which the server opens streams.
func (s *Server) DialStreams(ctx context.Context, credential string) (*yamux.Session, error) {
	socket, err := s.dialSocket(ctx, agentproto.StreamsPath, credential)
	if err != nil {
		return nil, err
	}
	return stream.NodeMux(socket)
}

func (s *Server) dialSocket(ctx context.Context, path, credential string) (*websocket.Conn, error) {
	//nolint:bodyclose // the library has read and closed it
	socket, response, err := websocket.Dial(ctx, s.url+path, &websocket.DialOptions{HTTPClient: s.client, HTTPHeader: bearer(credential)})
	if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		return nil, answerError(response, true)
	}
	return socket, err
}
