package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/test/fakecompute"
)

// The world file is missing, so nothing is served whatever the address.
func TestServeTakesLoopbackOnly(t *testing.T) {
	world := filepath.Join(t.TempDir(), "world.yaml")
	for listen, want := range map[string]string{":0": "is not on loopback", "127.0.0.1:0": world} {
		if err := serve(t.Context(), listen, world, fakecompute.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", listen, err, want)
		}
	}
}
