package sharedfs

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	RunHelper()
	os.Exit(m.Run())
}

func TestANewEntryIsOpenToThoseToWhomItsFolderIs(t *testing.T) {
	for _, c := range []struct{ parent, asked, file, folder uint32 }{
		{parent: 0o755, asked: 0o600, file: 0o644, folder: 0o755},
		{parent: 0o755, asked: 0o6700, file: 0o755, folder: 0o755},
		{parent: 0o700, asked: 0o777, file: 0o700, folder: 0o700},
		{parent: 0o711, asked: 0o755, file: 0o700, folder: 0o711},
		{parent: 0o2770, asked: 0o644, file: 0o660, folder: 0o770},
		{parent: 0o1777, asked: 0o666, file: 0o644, folder: 0o755},
		{parent: 0o550, asked: 0o000, file: 0o640, folder: 0o750},
	} {
		if got := newFileMode(c.parent, c.asked); got != c.file {
			t.Errorf("a file of mode %o in a folder of mode %o gets %o, want %o", c.asked, c.parent, got, c.file)
		}
		if got := newFolderMode(c.parent); got != c.folder {
			t.Errorf("a folder in one of mode %o gets %o, want %o", c.parent, got, c.folder)
		}
	}
}
