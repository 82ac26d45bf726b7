package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
)

// Listen creates an entry as a Unix socket that only the folder's owner may use.
// The caller holds the folder's lock.
func (d Dir) Listen(entry string) (net.Listener, error) {
	if err := os.Remove(d.Path(entry)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return byShortPath(d, entry, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // By then the descriptor in the short path may name another folder.
		return listener, os.Chmod(path, 0o600)
	})
}

// Dial connects to an entry that is a socket.
func (d Dir) Dial(ctx context.Context, entry string) (net.Conn, error) {
	return byShortPath(d, entry, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// byShortPath calls use with a path to the entry that leads through /proc/self/fd. The
// entry's real path may be longer than the 107 bytes that a socket's address can hold.
func byShortPath[T any](d Dir, entry string, use func(path string) (T, error)) (result T, err error) {
	folder, err := os.Open(string(d))
	if err != nil {
		return result, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), entry))
}
