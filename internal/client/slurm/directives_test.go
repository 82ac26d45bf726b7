package slurm

import (
	"slices"
	"testing"
)

func TestADirectiveIsSplitWithoutExpandingAnything(t *testing.T) {
	for line, want := range map[string][]string{
		"":                               nil,
		" -n 4\t-J  x ":                  {"-n", "4", "-J", "x"},
		" -n 4 # it's a comment":         {"-n", "4"},
		` -J a#b "c"#d '#' \#`:           {"-J", "a#b", "c#d", "#", "#"},
		` --comment="a 'b'" -J 'c "d"'`:  {"--comment=a 'b'", "-J", `c "d"`},
		` a\ b "c\"d" "e\f" 'g\h' ""`:    {"a b", `c"d`, "ef", `g\h`, ""},
		" -o $HOME/%x-%j+~.out -C a&b|c": {"-o", "$HOME/%x-%j+~.out", "-C", "a&b|c"},
		" $(date) `id` >x;y {a,b}* $'é'": {"$(date)", "`id`", ">x;y", "{a,b}*", "$é"},
	} {
		got, err := splitDirective(line)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %q and the error %v, want %q", line, got, err, want)
		}
	}
	for _, line := range []string{` -J "open`, " -J it's"} {
		if got, err := splitDirective(line); err == nil {
			t.Errorf("%q gives %q, and no error", line, got)
		}
	}
}
