// Package loopback tells whose connection has come to a port on 127.0.0.1, which all users of a machine can reach. It is internal to Candor.
package loopback

import "net"

// IsFrom reports whether the other end of an accepted connection belongs to one of some users, given by their ids.
// An end that has been closed is nobody's.
func IsFrom(conn net.Conn, users ...int) (bool, error) {
	return isFrom(conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr), users)
}
