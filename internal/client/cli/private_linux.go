package cli

import "syscall"

// privateProcess is out of reach of Ctrl-C, so that the job is cancelled first, and does not outlive us.
func privateProcess() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
