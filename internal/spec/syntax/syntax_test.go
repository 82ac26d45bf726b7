package syntax

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// sketch writes a tree on one line, with ! before a flaw.
func sketch(n *Node) string {
	var inside []string
	for i := range n.Children {
		child := sketch(&n.Children[i])
		if n.Kind == Object {
			child = n.Children[i].Key + "=" + child
		}
		inside = append(inside, child)
	}
	return map[Kind]string{
		Null: "null", Blank: "blank", Scalar: n.Text, Flawed: "!" + n.Text,
		List: "[" + strings.Join(inside, " ") + "]", Object: "{" + strings.Join(inside, " ") + "}",
	}[n.Kind]
}

func TestWaysToWriteOneDocument(t *testing.T) {
	const clean = `{"a": [1.10, true], "b": "é//x"}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		clean, utf16, "\ufeff" + clean, clean + " // end",
		"// top\r\n{\"a\": [1.10, true,], /* c */\r\n\t\"b\": \"\\u00e9\\/\\/x\",}\r\n",
		"# top\n{\"a\": [1.10, true], # c\n b: \"é//x\"}",
		"{'a': [1.10, True],\u00a0'b': 'é//x'}",
		"{a: [1.10, true], b: é//x}",
		"---\ra:\r- 1.10\r- true\rb: >-\r  é//x\r---\r",
		"a: [1.10, true]\n<<: {b: !!str é//x}",
	} {
		if root, err := Parse([]byte(text), "a"); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := sketch(root); got != "{a=[1.10 true] b=é//x}" {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestTreeKeepsWhatTheCallerMustJudge(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": 1, "a": null}`:                       "{a=1 a=null}",
		"a: &x {p: 1, q: 1}\nb: {<<: *x, p: 2}\nc:": "{a={p=1 q=1} b={p=2 q=1} c=blank}",
		`{"a": ${N}, "b": 1}`:                       `{a=!"${N}" is a placeholder`,
		`{"a": , "b": 1}`:                           "{a=!has no value",
		`{"a": SPOT}`:                               `{a=!"SPOT" has no quotes`,
		`{"a": “x”}`:                                `{a=!"“x”" is in curly quotes`,
		`{"a": "C:\dir"}`:                           "{a=!invalid",
		`{"a": "\ud83d"}`:                           `{a=!a \u escape is half`,
		"a: !Ref x":                                 `{a=!"!Ref" is a YAML tag`,
		"{a: 1 // one\n}":                           `{a=!"1 // one" seems to hold a comment`,
	} {
		if root, err := Parse([]byte(text), "a"); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := sketch(root); !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestMistakesThatEndReading(t *testing.T) {
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := range 8 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{"", 0, "empty"},
		{"// nothing", 0, "empty"},
		{"[1]", 1, "one JSON or YAML object with a, not a list"},
		{"a: 1\nb: \xe9", 2, "not UTF-8"},
		{"a\x00:\x00", 1, "NUL"},
		{"{\"a\": [\n1}", 2, "does not match the [ on line 1"},
		{"{\n\"a\": {\n\"b\": 1", 2, "never closed"},
		{"{\"a\": 1}\n}", 2, "after the document's end"},
		{"{\"a\": \"x\ny\"}", 1, "does not end on its line"},
		{`{"a" 1}`, 1, "colon is missing"},
		{"a:\n\tb: 1", 2, "not tabs"},
		{"```yaml\na: 1\n```", 1, "code fence"},
		{"a:\u00a01\nb: 2", 2, "no-break"},
		{"a: 1\n b: 2", 2, "indentation"},
		{"a: 1\n---\na: 2", 3, "second YAML document"},
		{`{"a":` + strings.Repeat("[", 1e6), 1, "nested more than 32"},
		{"a: " + strings.Repeat("[", 1e5), 1, "nested more than 32"},
		{"a: &a [*a]", 1, "nested more than 32"},
		{aliases, 5, "aliases expand to more than"},
	} {
		_, err := Parse([]byte(c.text), "a")
		refusal, ok := errors.AsType[*Error](err)
		if !ok || refusal.Problems[0].Line != c.line || !strings.Contains(refusal.Problems[0].Message, c.says) {
			t.Errorf("%.40q: got %v, want line %d: ...%s...", c.text, err, c.line, c.says)
		}
	}
}

func TestNumbers(t *testing.T) {
	for text, want := range map[string]string{
		"7": "7", " +7 ": "7", "-7": "-7", "7.0": "7", "1e3": "1000", "1_000": "1000", "08": "8", //nolint:gocritic // the spaces are meant
		"010": "octal", "2.000": "could be 2 or 2000", "1,000": "whole number", "0x10": "whole number",
		"1.5": "whole number", "NaN": "whole number", "": "whole number", "10001": "out of range", "1e999": "out of range",
	} {
		n, err := (&Node{Kind: Scalar, Text: text}).AsInt(10_000)
		expect(t, text, n, err, want)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"3600s": "1h0m0s", "1h30m": "1h30m0s", "1.5H": "1h30m0s", "2d": "48h0m0s", "90 min": "1h30m0s", "0.5s": "500ms", "0": "0s",
		"60": "has no unit", "1M": "a duration such as", "1:30:00": "a duration such as", "-1s": "a duration such as", "3651d": "from 0s to 3650d",
	} {
		d, err := (&Node{Kind: Scalar, Text: text}).AsDuration()
		expect(t, text, d, err, want)
	}
}

// expect checks a result. If want begins with a digit or a sign it is the whole
// value, and otherwise it is a part of the error.
func expect(t *testing.T, text string, got any, err error, want string) {
	t.Helper()
	ok := fmt.Sprint(got) == want
	if err != nil {
		wantsError := want[0] > '9'
		ok = wantsError && strings.Contains(err.Error(), want)
	}
	if !ok {
		t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
	}
}
