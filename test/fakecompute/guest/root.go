package guest

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// emptied are the folders whose content on the host a VM does not see.
var emptied = map[string]os.FileMode{
	"/tmp": os.ModeSticky | 0o777, "/var/tmp": os.ModeSticky | 0o777, "/root": 0o700,
	"/home": 0o755, "/opt": 0o755, "/mnt": 0o755, "/srv": 0o755, "/run": 0o755, "/dev": 0o755, "/sys": 0o755,
	"/var/lib": 0o755, "/var/log": 0o755, "/etc/systemd": 0o755,
}

var devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// fuseDevice lets a VM run the real gcsfuse. Not every host has it.
const fuseDevice = "/dev/fuse"

// enterRoot moves this mount namespace into an overlay over the host's root.
// Once it has returned, no path leads to a file of the host that can be written.
func enterRoot(program string) error {
	// Any folder would do as the mount point. /sys is chosen because a VM needs nothing from it.
	const (
		scratch           = "/sys"
		upper, work, root = scratch + "/upper", scratch + "/work", scratch + "/root"
	)
	steps := []func() error{
		mountStep("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""),
		mountStep("tmpfs", scratch, "tmpfs", 0, "mode=755"),
		mkdirStep(upper, 0o755), mkdirStep(work, 0o755), mkdirStep(root, 0o755),
	}
	for dir, mode := range emptied {
		steps = append(steps, mkdirStep(upper+dir, mode), func() error {
			return os.NewSyscallError("hide "+dir, unix.Setxattr(upper+dir, "trusted.overlay.opaque", []byte("y"), 0))
		})
	}
	steps = append(steps,
		mountStep("overlay", root, "overlay", unix.MS_NODEV, "lowerdir=/,upperdir="+upper+",workdir="+work),
		bindReadOnlyStep(program, root+programFile),
	)
	for _, device := range devices {
		steps = append(steps, bindReadOnlyStep(device, root+device))
	}
	if exists(fuseDevice) {
		steps = append(steps, bindReadOnlyStep(fuseDevice, root+fuseDevice))
	}
	return inOrder(append(steps,
		func() error { return os.Chdir(root) },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("unmount the host's root", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return os.Chdir("/") },
		mountStep("proc", "/proc", "proc", unix.MS_RDONLY, ""),
	)...)
}

// mountForBoot mounts what a reboot makes anew.
func mountForBoot() error {
	const bootID = "/run/boot-id"
	steps := []func() error{
		mountStep("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV, ""),
		mountStep("tmpfs", "/run", "tmpfs", unix.MS_NODEV, "mode=755"),
		mkdirStep("/run/systemd/system", 0o755), mkdirStep("/run/lock", os.ModeSticky|0o777), mkdirStep("/dev/shm", 0o755),
		mountStep("tmpfs", "/dev/shm", "tmpfs", unix.MS_NODEV, "mode=1777"),
		mkdirStep("/dev/pts", 0o755),
		mountStep("devpts", "/dev/pts", "devpts", unix.MS_NOSUID, "newinstance,ptmxmode=666"),
	}
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus", "fs"} {
		if path := "/proc/" + name; exists(path) {
			steps = append(steps, bindReadOnlyStep(path, path))
		}
	}
	return inOrder(append(steps,
		func() error { return writeFile(bootID, uuid.NewString()+"\n", 0o444) },
		bindReadOnlyStep(bootID, "/proc/sys/kernel/random/boot_id"),
	)...)
}

func mountStep(source, target, kind string, flags uintptr, data string) func() error {
	return func() error {
		if err := unix.Mount(source, target, kind, flags, data); err != nil {
			return fmt.Errorf("mount %s on %s: %w", source, target, err)
		}
		return nil
	}
}

func mkdirStep(dir string, mode os.FileMode) func() error {
	return func() error {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		return os.Chmod(dir, mode)
	}
}

// bindReadOnlyStep binds source read-only on target. A missing target is first made as a file.
func bindReadOnlyStep(source, target string) func() error {
	return func() error {
		if !exists(target) {
			if err := inOrder(mkdirStep(filepath.Dir(target), 0o755), func() error { return os.WriteFile(target, nil, 0o644) }); err != nil {
				return err
			}
		}
		return inOrder(
			mountStep(source, target, "", unix.MS_BIND, ""),
			mountStep(source, target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""),
		)
	}
}
