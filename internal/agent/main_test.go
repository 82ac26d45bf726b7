package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/candor-batch/candor/internal/shared/hangup"
)

const (
	configVariable = "TEST_AGENT_CONFIG"
	testTimeout    = 60 * time.Second
)

// TestMain doubles as the agent's program, so that a test can kill or freeze it.
func TestMain(m *testing.M) {
	RunHelper()
	text := os.Getenv(configVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	ctx, _ := hangup.UntilSignalled(context.Background())
	var config Config
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		panic(err)
	}
	if err := Run(ctx, config); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

// eventually polls for a condition that no report to the server would reveal.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(testTimeout)
	for !holds() {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// gate returns a shell command that waits until open is called.
func gate(t testing.TB) (command string, open func()) {
	path := filepath.Join(t.TempDir(), "gate")
	return "until [ -e " + path + " ]; do sleep 0.02; done", func() { check(t, os.WriteFile(path, nil, 0o644)) }
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("got  %.3000s\nwant %.3000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

func contains(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from:\n%.3000s", part, text)
		}
	}
}

func lacks(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			tb.Errorf("%q should not be in:\n%.3000s", part, text)
		}
	}
}
