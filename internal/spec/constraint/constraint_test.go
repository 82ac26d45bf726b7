package constraint

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnExpressionIsSplitByWhatItAsksOfEachNodeAndOfAll(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"":                       " [] []",
		"a & b,c":                "a&b&c [] []",
		"a|b&c":                  "(a|b)&c [] []",
		"a|(b&gpu=c)":            "a|(b&gpu=c) [] []",
		"[v100]":                 "v100 [] []",
		"ib&[r1|(r2&x)]":         "ib&(r1|(r2&x)) [r1 r2&x] []",
		"a*2":                    " [] [{a 2}]",
		"[(a&b)*2&c*1]&ib":       "ib [] [{a&b 2} {c 1}]",
		"a|":                     "it ends where a label should follow",
		"a b":                    `"&" or "|" should stand before "b"`,
		"(a":                     `it ends where ")" should follow`,
		"[a|b":                   `it ends where "]" should follow`,
		"([a|b])":                `a label should stand before "[a|b])"`,
		"a*0":                    `a count from 1 to 100000 should stand before "0"`,
		"a*2|b":                  `square brackets and counts can be joined to the rest only by "&"`,
		"[a*2|b]":                `square brackets hold either choices with "|" or counts, and not both`,
		"[a|b]&[c|d]":            "only one pair of square brackets may hold choices",
		"[a&b|c]":                `between the choices in square brackets, "&" needs parentheses`,
		strings.Repeat("(", 17):  "its parentheses are nested deeper than the limit of 16",
		strings.Repeat("a", 5e3): "it is longer than the limit of 4096 bytes",
	} {
		e, err := Parse(text)
		got := fmt.Sprint(e.Each, " ", e.Same, " ", e.Counts)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%.30s: got %s, want %s", text, got, want)
		}
	}
}

func TestATermMatchesLabels(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"gpu": "v100", "ib": "true", "nvme": "", "fast": "false"}
	for text, want := range map[string]bool{
		"": true, "v100": true, "gpu=v100": true, "ib&nvme": true, "a100|v100": true, "(a100|v100)&ib": true,
		"gpu": false, "gpu=a100": false, "fast": false, "v100&a100": false, "v100|ib&a100": false, "rack=": false,
	} {
		e, err := Parse(text)
		if got := e.Each.Matches(labels); err != nil || got != want {
			t.Errorf("%s: got %t, %v", text, got, err)
		}
	}
}
