package ports

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// listener is a socket that listens.
type listener struct {
	address netip.Addr
	inode   string
	isHeld  bool // by one of the processes in question
}

var (
	loopback4 = netip.MustParseAddr("127.0.0.1")
	loopback6 = netip.IPv6Loopback()
)

// reachedAt lists the addresses to try. A container may have no ::1, and still take IPv4 on a socket of IPv6.
func (l listener) reachedAt() []netip.Addr {
	switch l.address {
	case netip.IPv4Unspecified():
		return []netip.Addr{loopback4}
	case netip.IPv6Unspecified():
		return []netip.Addr{loopback6, loopback4}
	}
	return []netip.Addr{l.address}
}

// mayAccept reports whether the socket could get a connection to an address. The table does not say whether :: takes IPv4 too.
func (l listener) mayAccept(address netip.Addr) bool {
	switch l.address {
	case netip.IPv4Unspecified():
		return address.Is4()
	case netip.IPv6Unspecified():
		return true
	}
	return l.address == address
}

func (n network) table(name string) string {
	if n.pid == 0 {
		return "/proc/self/net/" + name
	}
	return fmt.Sprintf("/proc/%d/net/%s", n.pid, name)
}

// listeners lists the sockets that listen on a port. A kernel without IPv6 has no table for that.
func (n network) listeners(port uint16) (found []listener) {
	for _, name := range []string{"tcp", "tcp6"} {
		if table, err := os.Open(n.table(name)); err == nil {
			found = append(found, readListeners(table, port)...)
			_ = table.Close()
		}
	}
	return found
}

// readListeners reads one of the kernel's tables. That has the listeners first, and
// the rest is skipped, since a busy node has a great many connections.
func readListeners(table io.Reader, port uint16) (found []listener) {
	const (
		localColumn, stateColumn, inodeColumn = 1, 3, 9
		listening                             = "0A"
	)
	suffix := fmt.Sprintf(":%04X", port)
	lines := bufio.NewScanner(table)
	lines.Scan() // The first line has the headings.
	for lines.Scan() {
		columns := strings.Fields(lines.Text())
		if len(columns) <= inodeColumn || columns[stateColumn] != listening {
			break
		}
		if address, isOnPort := strings.CutSuffix(columns[localColumn], suffix); isOnPort {
			found = append(found, listener{address: parseAddress(address), inode: columns[inodeColumn]})
		}
	}
	return found
}

// parseAddress reads words of 32 bits in hexadecimal, each in the machine's own byte order.
func parseAddress(text string) netip.Addr {
	words, _ := hex.DecodeString(text) // The kernel wrote them.
	var raw []byte
	for word := range slices.Chunk(words, 4) {
		raw = binary.NativeEndian.AppendUint32(raw, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address.Unmap()
}

// markHeld notes which of the listeners some processes have open.
func markHeld(listeners []listener, pids []int) {
	isUnmarked := func(l listener) bool { return !l.isHeld }
	for _, pid := range pids {
		if !slices.ContainsFunc(listeners, isUnmarked) {
			return
		}
		open := openFiles(pid)
		for i, l := range listeners {
			listeners[i].isHeld = l.isHeld || slices.Contains(open, "socket:["+l.inode+"]")
		}
	}
}
