package model

import "testing"

func TestTruncateKeepsCharactersWhole(t *testing.T) {
	for maxBytes, want := range []string{"", "a", "a", "aé", "aé", "aé", "aé€", "aé€"} {
		if got := Truncate("aé€", maxBytes); got != want {
			t.Errorf("at most %d bytes: got %q, want %q", maxBytes, got, want)
		}
	}
}
