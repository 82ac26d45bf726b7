//go:build !linux

package connect

import "syscall"

func endWithParent() *syscall.SysProcAttr { return nil }
