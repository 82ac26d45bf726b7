package diskspace

import (
	"crypto/rand"
	"errors"
	"os"
	"testing"
)

func TestACounterCountsEachBlockOnce(t *testing.T) {
	const size = 1 << 20
	data := make([]byte, size)
	_, _ = rand.Read(data) // A file system may compress zeros.
	dir := t.TempDir()
	outside := t.TempDir()
	err := errors.Join(
		os.Mkdir(dir+"/sub", 0o755),
		os.WriteFile(dir+"/sub/file", data, 0o644),
		os.Link(dir+"/sub/file", dir+"/second-name"),
		os.WriteFile(dir+"/sparse", nil, 0o644),
		os.Truncate(dir+"/sparse", 100*size),
		os.WriteFile(outside+"/file", data, 0o644),
		os.Symlink(outside, dir+"/link"),
	)
	device, deviceErr := Device(dir)
	open, openErr := os.Open(outside + "/file")
	if err := errors.Join(err, deviceErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer open.Close()

	counter := Counter{Device: device}
	counter.AddTree(t.Context(), dir)
	counter.AddDeleted(os.Getpid())
	if counter.Bytes/size != 1 {
		t.Errorf("counted %d bytes, want those of one file", counter.Bytes)
	}
	if err := os.Remove(open.Name()); err != nil {
		t.Fatal(err)
	}
	counter.AddDeleted(os.Getpid())
	counter.AddDeleted(os.Getpid())
	if counter.Bytes/size != 2 {
		t.Errorf("counted %d bytes, want those of two files", counter.Bytes)
	}
}
