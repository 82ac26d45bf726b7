package hostlist

import (
	"errors"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                  "",
		"a, b\nc,,a":        "a b c a",
		"gpu[08-10,3],head": "gpu08 gpu09 gpu10 gpu3 head",
		"r[1-2]n[1, 2]":     "r1n1 r1n2 r2n1 r2n2",
		"n[9-10]":           "n9 n10",
	} {
		if got, err := Expand(list, 5); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-2": "not closed", "n1]": "stray ]", "n[2-1]": "backwards", "n[a]": "neither a number", "n[]": "neither a number",
		"n[1]x": "may follow", "n\x1b": "unprintable", strings.Repeat("n", 254): "longer than",
	} {
		if _, err := Expand(list, 5); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", list, err, want)
		}
	}
	for _, list := range []string{"n[1-6]", "n[1-5],m", "r[1-3]n[1-2]", "n[0-999999999999999999]"} {
		if _, err := Expand(list, 5); !errors.Is(err, ErrTooMany) {
			t.Errorf("%q: got %v, want too many", list, err)
		}
	}
}

func TestFoldInvertsExpand(t *testing.T) {
	for _, list := range []string{"", "head", "n1", "gpu[01-04,07],login", "n[9-11]", "n[09-10,010]", "n[3,1],m1,n2", "r1n[1-2],r2n[1-2]"} {
		names, err := Expand(list, 100)
		if got := Fold(names); err != nil || got != list {
			t.Errorf("%q came back as %q, %v", list, got, err)
		}
	}
}
