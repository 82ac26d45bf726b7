package sharedfs

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) {
	RunHelper()
	os.Exit(m.Run())
}

func TestANewEntryIsNoMoreOpenThanItsFolderOrThanAsked(t *testing.T) {
	for _, c := range []struct{ parent, asked, file, folder uint32 }{
		{parent: 0o755, asked: 0o777, file: 0o755, folder: 0o755},
		{parent: 0o755, asked: 0o600, file: 0o600, folder: 0o700},
		{parent: 0o755, asked: 0o6744, file: 0o755, folder: 0o744},
		{parent: 0o700, asked: 0o777, file: 0o700, folder: 0o700},
		{parent: 0o711, asked: 0o755, file: 0o700, folder: 0o711},
		{parent: 0o2770, asked: 0o666, file: 0o660, folder: 0o760},
		{parent: 0o1777, asked: 0o666, file: 0o644, folder: 0o744},
		{parent: 0o550, asked: 0o000, file: 0o600, folder: 0o700},
	} {
		if got := realMode(widestMode(c.parent), unix.S_IFREG|c.asked); got != c.file {
			t.Errorf("a file of mode %o in a folder of mode %o gets %o, want %o", c.asked, c.parent, got, c.file)
		}
		if got := realMode(widestMode(c.parent), unix.S_IFDIR|c.asked); got != c.folder {
			t.Errorf("a folder of mode %o in one of mode %o gets %o, want %o", c.asked, c.parent, got, c.folder)
		}
	}
}

func TestOnlyALinkWithinTheMountIsMadeRelative(t *testing.T) {
	for target, want := range map[string]string{
		"/disk/b/d/f":    "f",
		"/disk/b/v2/":    "../v2",
		"/disk/b":        "..",
		"/alias/v2":      "../v2",
		"/disk/b2/f":     "/disk/b2/f",
		"/disk/b/l/../f": "/disk/b/l/../f",
	} {
		if got := relativeTarget("/disk/b", "/alias", "/disk/b/d/link", target); got != want {
			t.Errorf("a link to %s is shown as %s, want %s", target, got, want)
		}
	}
}
