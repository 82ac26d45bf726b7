package datadir

import (
	"os"
	"testing"
)

func TestWriteReplacesAnEntryWithAPrivateFile(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.WriteFile(d.Path(AdminToken), []byte("old\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := d.Write(AdminToken, "new"); err != nil {
		t.Fatal(err)
	}
	if line, err := d.Read(AdminToken); line != "new" {
		t.Errorf("read %q (%v), want the new line", line, err)
	}
	info, err := os.Stat(d.Path(AdminToken))
	if err != nil {
		t.Fatal(err)
	}
	if mode := info.Mode().Perm(); mode != 0o600 {
		t.Errorf("the entry has the mode %o, want 600", mode)
	}
}

func TestAFailedWriteLeavesNoDraft(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.Mkdir(d.Path(AdminToken), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := d.Write(AdminToken, "secret"); err == nil {
		t.Error("a folder was replaced")
	}
	if entries, err := os.ReadDir(string(d)); len(entries) != 1 {
		t.Errorf("the data folder holds %v (%v), want only what it held before", entries, err)
	}
}
