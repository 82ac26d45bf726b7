package outputglob

import (
	"io/fs"
	"path"
	"strings"
	"testing"
)

// The search for outputs skips no folder that leads to a match.
func FuzzParse(f *testing.F) {
	f.Add("run-*/**/best.{pt,json}", "run-1/a/best.pt")
	f.Add("out/{a/b,c}/[d-f]", "out/a/b/d")
	f.Add(`a[!x]b/\?`, "a-b/?")
	f.Fuzz(func(t *testing.T, text, name string) {
		text = withTwoLetters(text, `/*?[]!^-{},\.`)
		name = withTwoLetters(name, "/")
		p, err := Parse(text)
		if err != nil || !fs.ValidPath(name) || len(text)+len(name) > 100 || !p.Matches(name) {
			return
		}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if !p.MayMatchWithin(folder) {
				t.Errorf("%q matches %q, and does not search %q", text, name, folder)
			}
		}
	})
}

// withTwoLetters turns all other characters into a or b, so that random patterns often match random names.
func withTwoLetters(text, kept string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(kept, r) {
			return r
		}
		return 'b' - r%2
	}, text)
}
