//go:build !linux

package loopback

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strconv"
)

// isFrom asks lsof, which comes with macOS, since that has no stable interface for this.
func isFrom(client, server *net.TCPAddr, users []int) (bool, error) {
	args := []string{"-nPw", "-Fn", "-a", "-iTCP:" + strconv.Itoa(client.Port)}
	for _, user := range users {
		args = append(args, "-u", strconv.Itoa(user))
	}
	names, err := exec.Command("/usr/sbin/lsof", args...).Output()
	if _, foundNothing := errors.AsType[*exec.ExitError](err); err != nil && !foundNothing {
		return false, err
	}
	return bytes.Contains(names, fmt.Appendf(nil, "\nn%s->%s\n", client, server)), nil
}
