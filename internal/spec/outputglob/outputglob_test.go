package outputglob

import (
	"path"
	"strings"
	"testing"
)

func TestBadPatternsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                         "is empty",
		" ":                        "is empty",
		"/tmp/results":             "within the task's working folder",
		"~/results":                "within the task's working folder",
		"gs://data/results":        "within the task's working folder",
		"../results":               "has ..",
		"a/../b":                   "has ..",
		"{a,..}/b":                 "has ..",
		"results\r":                "control character",
		"a\nb":                     "line break",
		"!*.tmp":                   "cannot exclude",
		"out-$BATCH_TASK_INDEX":    "variable",
		"${OUT}/a":                 "variable",
		`results\model.pt`:         "write /",
		"results/[a":               "not closed",
		"a[+-9]b":                  "includes /",
		"*.{png,svg":               "not closed",
		strings.Repeat("{a,b}", 4): "split it",
		strings.Repeat("a", 1025):  "longer than",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMatches(t *testing.T) {
	for _, c := range []struct{ pattern, matches, misses, skips string }{
		{"results", "results", "a/results", "venv"},
		{"results/", "results", "results2", "venv"},
		{"./results", "results", "a/results", "venv"},
		{".//results/./a", "results/a", "results/b", "results/b"},
		{"results/**", "results/a/.b", "a/results/b", "venv"},
		{".", "a/b", "", ""},
		{"*.pt", "model.pt", "a/model.pt", "a"},
		{"**/*.pt", "a/b/model.pt", "a/model.PT", ""},
		{"run-*/best.{pt,json}", "run-1/best.json", "run-1/last.pt", "venv"},
		{"out/{a/b,c}/d", "out/a/b/d", "out/a/d", "venv"},
		{"plot[1]/a b.png", "plot[1]/a b.png", "plot2/a b.png", "plot2"},
		{"**/a[!-x]b", "a0b", "a/b", ""},
		{`\[!a]`, "[!a]", "b", "a"},
		{"{a,*}*", "b/c", "", ""},
		{"*{a,b}*", "cab", "c/ab", "c"},
		{`\$x..y`, "$x..y", "x..y", "a"},
	} {
		p, err := Parse(c.pattern)
		if err != nil {
			t.Errorf("%q: %v", c.pattern, err)
			continue
		}
		if !p.Matches(c.matches) {
			t.Errorf("%q does not match %q", c.pattern, c.matches)
		}
		for folder := path.Dir(c.matches); folder != "."; folder = path.Dir(folder) {
			if !p.MayMatchWithin(folder) {
				t.Errorf("%q does not search %q", c.pattern, folder)
			}
		}
		if c.misses != "" && p.Matches(c.misses) {
			t.Errorf("%q matches %q", c.pattern, c.misses)
		}
		if c.skips != "" && p.MayMatchWithin(c.skips) {
			t.Errorf("%q searches %q", c.pattern, c.skips)
		}
	}
}
