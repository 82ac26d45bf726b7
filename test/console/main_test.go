// Package console tests the web console: its routes, and with the tag real its pages in Chromium.
package console

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%.2000s", part, text)
		}
	}
}

// signInLink is what `candor console` prints for a token.
func signInLink(s *rig.Server, token string) string {
	s.T.Helper()
	c := s.Client
	c.URL = s.Direct
	c.Token = token
	return strings.TrimSpace(c.Do("console"))
}
