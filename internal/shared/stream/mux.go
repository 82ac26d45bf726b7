package stream

import (
	"io"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
)

// ServerMux is the server's end of the WebSocket that carries all of a node's streams. The server opens them.
func ServerMux(socket *websocket.Conn) (*yamux.Session, error) {
	config := muxConfig()
	// The server closes a stream only when its client has gone or its node has finished. A node that is not
	// reading would never see that, so a reset follows.
	config.StreamCloseTimeout = time.Second
	return yamux.Server(NewSocket(socket, SilenceTimeout), config)
}

// NodeMux is the node's end of that WebSocket.
func NodeMux(socket *websocket.Conn) (*yamux.Session, error) {
	config := muxConfig()
	config.StreamCloseTimeout = 0 // A reset would drop the output that a slow client has yet to read.
	return yamux.Client(NewSocket(socket, SilenceTimeout), config)
}

// muxConfig keeps the library's window of 256 KiB, which is all that a stream with a stuck reader can have in flight.
func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval = HeartbeatInterval
	config.ConnectionWriteTimeout = SilenceTimeout
	config.LogOutput = io.Discard
	return config
}
