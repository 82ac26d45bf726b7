package mountopts

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParse(t *testing.T) {
	type list = []string
	for _, c := range []struct {
		name    string
		entries list
		want    Options
	}{
		{"nothing", list{"", " "}, Options{}},
		{"a list for mount", list{"ro,hard,vers=4"}, Options{Mount: list{"ro", "hard", "vers=4"}}},
		{"spare commas", list{",ro,,hard,"}, Options{Mount: list{"ro", "hard"}}},
		{"-o in each spelling", list{"-o ro", "-o=noexec,nodev", "-o", "hard"}, Options{Mount: list{"ro", "noexec", "nodev", "hard"}}},
		{"-o with nothing after it", list{"-o"}, Options{}},
		{"flags without values", list{"--implicit-dirs --foreground"}, Options{GCSFuse: list{"--implicit-dirs", "--foreground"}}},
		{"values in each spelling", list{"--uid=1 --gid 2", "--file-mode", "644"}, Options{GCSFuse: list{"--uid=1", "--gid=2", "--file-mode=644"}}},
		{"-1 as a value", list{"--cache-size -1"}, Options{GCSFuse: list{"--cache-size=-1"}}},
		{"a mount option after a flag", list{"--implicit-dirs ro,hard"}, Options{Mount: list{"ro", "hard"}, GCSFuse: list{"--implicit-dirs"}}},
		{"-o after a flag", list{"--implicit-dirs -o hard"}, Options{Mount: list{"hard"}, GCSFuse: list{"--implicit-dirs"}}},
		{"a word after a flag that has its value", list{"--uid=1 hard"}, Options{Mount: list{"hard"}, GCSFuse: list{"--uid=1"}}},
		{"--only-dir", list{"--only-dir a/b", "ro"}, Options{Mount: list{"ro"}, OnlyDir: "a/b"}},
		{"the last --only-dir", list{"--only-dir=a", "-only-dir=b"}, Options{OnlyDir: "b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if diff := cmp.Diff(c.want, Parse(c.entries)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheLastOfROAndRWCounts(t *testing.T) {
	for entry, want := range map[string]bool{
		"":                   false,
		"ro":                 true,
		"ro,hard":            true,
		"ro,rw":              false,
		"rw -o ro":           true,
		"--implicit-dirs ro": true,
		"--only-dir=ro":      false,
		"errors=remount-ro":  false,
	} {
		if got := Parse([]string{entry}).ReadOnly(); got != want {
			t.Errorf("%q: read-only is %v, want %v", entry, got, want)
		}
	}
}
