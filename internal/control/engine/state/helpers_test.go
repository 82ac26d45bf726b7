package state_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/candor-batch/candor/internal/model"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("%q is not in:\n%s", part, text)
	}
}

func refused(t *testing.T, err error, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v", err, kind)
	}
	contains(t, err.Error(), part)
}

// events is a job's history, one event to a line.
func (w *world) events(job int64) string {
	var lines []string
	for _, e := range w.job(job).Events {
		lines = append(lines, e.Description)
	}
	return strings.Join(lines, "\n")
}

func (w *world) nodeState(name string) model.NodeState { return w.db.nodes[name].State }
