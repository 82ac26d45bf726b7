package devices

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	syscall.ForkLock.RLock() // A child forked meanwhile would hold the file open, and running it would fail with ETXTBSY.
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

// standIn is a vendor's program that prints what a test has put in its folder for
// the arguments it gets, and fails for any others.
type standIn struct {
	t   *testing.T
	dir string
}

func newStandIn(t *testing.T, name string) (standIn, *tool) {
	s := standIn{t: t, dir: t.TempDir()}
	path := filepath.Join(s.dir, name)
	write(t, path, "#!/bin/sh\nPATH=/usr/bin:/bin\ncd \"${0%/*}\" && cat \"./$*\" && exit $(cat \"./$*.status\")\n")
	return s, &tool{path: path}
}

func (s standIn) answer(args, output, status string) {
	write(s.t, filepath.Join(s.dir, args), output)
	write(s.t, filepath.Join(s.dir, args+".status"), status)
}

func shippedCodes(t *testing.T) codes {
	t.Helper()
	c, err := loadCodes("")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expect compares devices as "ID RESOURCE [CODE [transient]]".
func expect(t *testing.T, devices []model.DeviceReport, err error, want ...string) {
	t.Helper()
	var got []string
	for _, d := range devices {
		words := []string{d.ID, d.Resource}
		if !d.Healthy {
			words = append(words, d.Code)
		}
		if d.Transient {
			words = append(words, "transient")
		}
		if !d.Healthy && d.Message == "" {
			t.Errorf("%s is unhealthy and has no message", d.ID)
		}
		got = append(got, strings.Join(words, " "))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
