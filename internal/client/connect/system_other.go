//go:build !linux

package connect

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func endWithParent() *syscall.SysProcAttr { return nil }

// isOwnConnection reports whether the client's end of a connection on loopback belongs to this
// process's user. macOS has no stable interface for that, but it comes with lsof.
func isOwnConnection(client, server *net.TCPAddr) (bool, error) {
	names, err := exec.Command("/usr/sbin/lsof", "-nPw", "-Fn", "-a", "-u", strconv.Itoa(os.Geteuid()), "-iTCP:"+strconv.Itoa(client.Port)).Output()
	if _, foundNothing := errors.AsType[*exec.ExitError](err); err != nil && !foundNothing {
		return false, err
	}
	return bytes.Contains(names, fmt.Appendf(nil, "\nn%s->%s\n", client, server)), nil
}
