package connect

import "syscall"

// endWithParent passes on the one signal that cannot be caught.
func endWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
