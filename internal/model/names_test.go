package model

import (
	"strings"
	"testing"
)

func TestTheFormsOfIDsAndScopes(t *testing.T) {
	for text, want := range map[string]struct{ isID, isScope bool }{
		"a": {true, true}, "a-1": {true, true}, strings.Repeat("a", 63): {true, true},
		"123": {false, true}, strings.Repeat("1", 63): {false, true},
		"": {}, "-": {}, "a-": {}, "1a": {}, "aBc": {}, "a_b": {}, "aéa": {}, "a\n": {}, "1 1": {},
		strings.Repeat("a", 64): {}, strings.Repeat("1", 64): {},
	} {
		if IsID(text) != want.isID || IsScope(text) != want.isScope {
			t.Errorf("%q: IsID is %v and IsScope is %v, want %v", text, IsID(text), IsScope(text), want)
		}
	}
}
