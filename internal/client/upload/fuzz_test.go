package upload

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

// A line of an ignore file becomes a sound glob, and means what the rules of git say it must.
func FuzzPattern(f *testing.F) {
	f.Add("/a/**/[![:digit:]x-z]?.o ", "a/b/cd.o", false)
	f.Add(`!{A,b}\*/`, "x/{a,b}*", true)
	f.Fuzz(func(t *testing.T, line, name string, ignoresCase bool) {
		if !fs.ValidPath(name) || len(line)+len(name) > 100 {
			return
		}
		matches := func(line, name string) bool {
			p, ok := parsePattern(line, ignoresCase)
			if ok && !doublestar.ValidatePattern(p.glob) {
				t.Fatalf("%q becomes the malformed %q", line, p.glob)
			}
			return ok && p.matches(widen(name, ignoresCase), true)
		}
		isPlain := strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "!")
		want := matches(line, name)
		if isPlain && matches("!"+line, name) != want {
			t.Error("the negated line matches other names")
		}
		if isPlain && !strings.Contains(line, "/") && matches("**/"+line, "top/"+name) != want {
			t.Error("a line without a slash differs from itself after **/")
		}

		escaped := "/"
		for _, b := range []byte(name) {
			escaped += string([]byte{'\\', b})
		}
		if !matches(escaped, name) || matches(escaped, name+"x") || matches(escaped, "top/"+name) {
			t.Errorf("%q does not match just %q", escaped, name)
		}
	})
}
