package guest

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// checkNewNamespaces passes only for process 1 of a PID namespace that shares
// none of a VM's namespaces with its parent. It must run while /proc is still
// the parent's. The first process of a host or a container has no parent there.
func checkNewNamespaces() error {
	if os.Getpid() != 1 {
		return errors.New("it is not process 1")
	}
	parent, err := ownStatus("PPid")
	if err != nil {
		return err
	}
	for _, kind := range []string{"mnt", "pid", "uts", "ipc"} {
		own, ownErr := os.Readlink("/proc/self/ns/" + kind)
		outer, outerErr := os.Readlink("/proc/" + parent + "/ns/" + kind)
		if err := errors.Join(ownErr, outerErr); err != nil {
			return err
		}
		if own == outer {
			return fmt.Errorf("it shares its parent's %s namespace", kind)
		}
	}
	return nil
}

// checkOwnRoot passes only on a VM's throw-away layer.
func checkOwnRoot() error {
	var root unix.Statfs_t
	if err := unix.Statfs("/", &root); err != nil {
		return err
	}
	if root.Type != unix.OVERLAYFS_SUPER_MAGIC || !exists(configFile) {
		return errors.New("its root is not a VM's")
	}
	return nil
}

// checkUnderInit passes only in the PID namespace of a VM's init. It reads only
// files that any user may read.
func checkUnderInit() error {
	pids, err := ownStatus("NSpid") // one for each namespace, from that of /proc inwards
	if err != nil {
		return err
	}
	first, err := os.ReadFile("/proc/1/cmdline")
	if err != nil {
		return err
	}
	if len(strings.Fields(pids)) != 1 || string(first) != initRole+"\x00" {
		return errors.New("process 1 is not a VM's init")
	}
	return nil
}

func ownStatus(field string) (string, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(status)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("/proc/self/status has no %s", field)
}
