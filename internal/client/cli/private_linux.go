package cli

import "syscall"

// privateProcess puts the server in a process group of its own, so that Ctrl-C cancels
// the job and does not kill the server. The server gets SIGTERM if this process dies.
func privateProcess() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
