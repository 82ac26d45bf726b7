package volumes

import (
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// bindFlags are the mount options that apply to any folder, besides ro.
var bindFlags = map[string]uintptr{
	"noexec": unix.MS_NOEXEC, "nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "nosymfollow": unix.MS_NOSYMFOLLOW,
}

// folderFlags returns the flags for mounting a plain folder, and the options that do not apply to one.
func folderFlags(o mountopts.Options) (flags uintptr, unapplied []string) {
	for _, option := range o.BeyondFolder() {
		flag, applies := bindFlags[option]
		flags |= flag
		if !applies {
			unapplied = append(unapplied, option)
		}
	}
	return flags, unapplied
}

// arguments spells flags for gcsfuse's command line.
func arguments(flags []mountopts.Flag) (args []string) {
	for _, flag := range flags {
		args = append(args, flag.String())
	}
	return args
}
