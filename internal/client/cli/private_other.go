//go:build !linux

package cli

import "syscall"

func privateProcess() *syscall.SysProcAttr { return nil }
