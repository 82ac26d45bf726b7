package loopback

import (
	"errors"
	"io/fs"
	"net"
	"slices"

	"github.com/prometheus/procfs"
)

func isFrom(client, server *net.TCPAddr, users []int) (bool, error) {
	proc, err := procfs.NewFS("/proc/self")
	if err != nil {
		return false, err
	}
	// The kernel's list can skip a socket while others come and go. Java's sockets are IPv6 even for an IPv4 address.
	const tries = 3
	for range tries {
		for _, list := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} { //nolint:staticcheck // Netlink is faster, but some kernels lack its module.
			sockets, err := list()
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
			for _, socket := range sockets {
				isFromClient := socket.LocalAddr.Equal(client.IP) && socket.LocalPort == uint64(client.Port)
				isToServer := socket.RemAddr.Equal(server.IP) && socket.RemPort == uint64(server.Port)
				isOpen := socket.Inode != 0 // A closed one is listed as root's.
				if isFromClient && isToServer && isOpen {
					return slices.Contains(users, int(socket.UID)), nil
				}
			}
		}
	}
	return false, nil
}
