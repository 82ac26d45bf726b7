// Package rig runs the candor program for end-to-end tests, as a user would. It
// is internal to Candor.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/store/pgtest"
)

// Program is the path of the candor that Main has built. The other two programs are beside it.
var Program string

// Main builds the programs, runs the tests and returns the exit code.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "candor-rig-")
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig: make a folder for the programs:", err)
		return 1
	}
	defer func() { _ = remove.Tree(dir) }()
	if err := buildPrograms(dir); err != nil {
		fmt.Fprintln(os.Stderr, "rig: build the programs:", err)
		return 1
	}
	return pgtest.Main(m)
}

func buildPrograms(dir string) error {
	// Tasks that run as other users start the program too.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	Program = filepath.Join(dir, "candor")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, mainPackages)
	build.Stdout, build.Stderr = os.Stderr, os.Stderr
	return build.Run()
}

// waitTimeout only ends a test that would otherwise hang. No test asserts a speed.
var waitTimeout = func() time.Duration {
	if given, err := time.ParseDuration(os.Getenv("CANDOR_TEST_TIMEOUT")); err == nil && given > 0 {
		return given
	}
	return 3 * time.Minute
}()

var errNotYet = errors.New("the condition does not hold yet")

// Eventually waits until a condition holds. If that takes too long, it fails the test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	check := func() (struct{}, error) {
		if !holds() {
			return struct{}{}, errNotYet
		}
		return struct{}{}, nil
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 5 * time.Millisecond, Multiplier: 1.5, MaxInterval: 100 * time.Millisecond}
	// Clean-up functions wait too, and the test's own context is cancelled before they run.
	_, err := backoff.Retry(context.Background(), check, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(waitTimeout))
	if err != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// Must returns the value of a call that has no reason to fail, and panics if it does.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
