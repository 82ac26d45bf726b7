package volumes

import (
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// bindFlags are the mount options that apply to any folder, besides ro.
var bindFlags = map[string]uintptr{
	"rw": 0, "defaults": 0, "async": 0, "exec": 0, "suid": 0, "dev": 0,
	"noexec": unix.MS_NOEXEC, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "nosymfollow": unix.MS_NOSYMFOLLOW,
}

// folderFlags returns the flags for mounting a plain folder, and the options that do not apply to one.
func folderFlags(o mountopts.Options) (flags uintptr, unapplied []string) {
	for _, option := range o.Mount {
		flag, applies := bindFlags[option]
		flags |= flag
		if !applies && option != "ro" {
			unapplied = append(unapplied, option)
		}
	}
	return flags, append(unapplied, o.GCSFuse...)
}
