// Package rig runs the candor program for end-to-end tests, as a user would. It
// is internal to Candor.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/store/pgtest"
)

// Program is the path of the program that Main has built.
var Program string

// Main builds the program, runs the tests and returns the exit code.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "candor-rig-")
	if err == nil {
		defer func() { _ = remove.Tree(dir) }()
		err = os.Chmod(dir, 0o755) // tasks of other users run it too
	}
	if err == nil {
		Program = filepath.Join(dir, "candor")
		build := exec.Command("go", "build", "-buildvcs=false", "-o", Program, mainPackage)
		build.Stdout, build.Stderr = os.Stderr, os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig: build the program:", err)
		return 1
	}
	return pgtest.Main(m)
}

// patience only ends a test that would hang. No test asserts a speed.
var patience = cmp.Or(fromEnvironment(), 3*time.Minute)

func fromEnvironment() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("CANDOR_TEST_PATIENCE")) // unset, as a rule
	return given
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := 5 * time.Millisecond
	for deadline := time.Now().Add(patience); !holds(); pause = min(pause*3/2, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Must is the value of a call that has no reason to fail.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
