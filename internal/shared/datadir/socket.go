package datadir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
)

// Listen makes an entry a socket for the folder's owner alone. The caller holds
// the folder's lock.
func (d Dir) Listen(entry string) (net.Listener, error) {
	if err := os.Remove(d.Path(entry)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return byShortPath(d, entry, func(path string) (net.Listener, error) {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false) // by then the path means something else
		return listener, os.Chmod(path, 0o600)
	})
}

// Dial connects to an entry that is a socket.
func (d Dir) Dial(ctx context.Context, entry string) (net.Conn, error) {
	return byShortPath(d, entry, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// byShortPath gets around the limit of 107 bytes on a socket's path.
func byShortPath[T any](d Dir, entry string, use func(path string) (T, error)) (result T, err error) {
	folder, err := os.Open(string(d))
	if err != nil {
		return result, err
	}
	defer folder.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), entry))
}
