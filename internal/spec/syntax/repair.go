package syntax

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// repair rewrites text that hujson refused, and keeps its line numbers. It corrects
// what can mean only one thing: # comments, bare keys, single quotes and tabs in strings.
// A bad key or value is replaced and returned as a flaw, by its new offset, so
// that the rest of the file is still checked. Broken structure is an error.
func repair(text string) (repaired string, flaws map[int]string, err error) {
	r := repairer{flaws: map[int]string{}, line: 1, want: wantValue}
	for text != "" {
		kind, n := nextToken(text)
		token := text[:n]
		switch kind {
		case tokenSpace, tokenComment, tokenHashComment:
		case tokenUnclosed:
			err = r.unclosed(token)
		case tokenPunctuation:
			err = r.punctuation(token[0])
		default:
			err = r.scalar(kind, token)
		}
		if err != nil {
			return "", nil, err
		}
		lines := strings.Count(token, "\n")
		r.out.WriteString(strings.Repeat("\n", lines))
		r.line += lines
		text = text[n:]
	}
	if len(r.open) > 0 {
		top := r.top()
		r.line = top.line
		return "", nil, r.fail(len(r.open)-1, "the %c on this line is never closed; a %c is missing, or the file is cut short", top.opener, top.closer())
	}
	if r.want == wantValue {
		return "", nil, emptyFile()
	}
	return r.out.String(), r.flaws, nil
}

func emptyFile() error { return Refusal("", 0, "the file is empty") }

type expectation uint8

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantComma
)

// repairer is the state of repair: a JSON parser that writes out what it reads.
type repairer struct {
	out     strings.Builder
	flaws   map[int]string
	line    int
	open    []bracket
	want    expectation
	keyAt   int  // the latest key's offset in out
	keyBare bool // The latest key had no quotes.
	endLine int  // where the outermost bracket closed
}

// bracket is an open object or list, and the member or item being read.
type bracket struct {
	opener byte
	line   int
	key    string
	index  int
}

func (b *bracket) closer() byte {
	if b.opener == '{' {
		return '}'
	}
	return ']'
}

func (r *repairer) top() *bracket { return &r.open[len(r.open)-1] }

func (r *repairer) punctuation(c byte) error {
	if c != ':' {
		r.endLoneWord()
	}
	opensValue := (c == '{' || c == '[') && r.want == wantValue
	switch {
	case opensValue:
		if len(r.open) == MaxDepth {
			return tooDeep(r.line)
		}
		r.open = append(r.open, bracket{opener: c, line: r.line})
		r.startItem()
	case len(r.open) == 0:
		return r.unexpected(string(c))
	case c == ':' && r.want == wantColon:
		r.want = wantValue
	case c == ',' && r.want == wantComma:
		r.top().index++
		r.startItem()
	case r.want == wantValue && r.top().opener == '{' && c != ':':
		r.flaw(NoValue)
		r.want = wantComma
		return r.punctuation(c)
	case (c == '}' || c == ']') && r.want != wantColon:
		if top := r.top(); c != top.closer() {
			return r.fail(len(r.open)-1, "this %c does not match the %c on line %d; remove it, or add the %c that is missing before it",
				c, top.opener, top.line, top.closer())
		}
		r.open = r.open[:len(r.open)-1]
		r.want = wantComma
		r.endLine = r.line
	default:
		return r.unexpected(string(c))
	}
	r.out.WriteByte(c)
	return nil
}

func (r *repairer) startItem() {
	r.top().key = ""
	r.want = wantValue
	if r.top().opener == '{' {
		r.want = wantKey
	}
}

// endLoneWord records a flaw if a bare word stands where whole members belong, as in {VM_RESOURCES}.
func (r *repairer) endLoneWord() {
	if r.want == wantColon && r.keyBare {
		r.flaws[r.keyAt] = Quote(r.top().key) + ` is a placeholder that was never filled in; replace it with "field": value pairs`
		r.out.WriteString(":null")
		r.want = wantComma
	}
}

var pythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

// numberLike matches words such as +1, 010, 1_000 and 90m. They are passed on as
// strings, since only the schema knows whether they are valid.
var numberLike = lazyregexp.New(`^[-+.]?\d[\w.+-]*$`)

func (r *repairer) scalar(kind tokenKind, token string) error {
	isKey := r.want == wantKey
	switch {
	case isKey:
		r.keyAt = r.out.Len()
		r.keyBare = kind == tokenWord
		r.want = wantColon
		r.top().key = strings.Trim(token, `"'`+curlyQuotes)
	case r.want == wantValue:
		r.want = wantComma
	default:
		return r.unexpected(token)
	}
	switch {
	case kind == tokenCurly:
		r.flaw(curlyQuoted(token))
	case kind == tokenString:
		r.quoted(token)
	case Placeholder(token) != "":
		r.flaw(Unfilled(Placeholder(token)))
	case !isKey && json.Valid([]byte(token)):
		r.out.WriteString(token)
	case !isKey && pythonWords[token] != "":
		r.out.WriteString(pythonWords[token])
	case isKey || numberLike.MatchString(token):
		r.quoted("'" + token + "'")
	default:
		r.flaw(Quote(token) + " has no quotes; add them, or if it is a placeholder, replace it with a value")
	}
	return nil
}

func (r *repairer) quoted(token string) {
	if token[0] == '\'' {
		if strings.Contains(token, `\`) {
			r.flaw("a backslash in single quotes means one thing in YAML and another in Python; use double quotes")
			return
		}
		token = `"` + strings.ReplaceAll(token[1:len(token)-1], `"`, `\"`) + `"`
	}
	token = strings.ReplaceAll(token, "\t", `\t`)
	if err := json.Unmarshal([]byte(token), new(string)); err != nil {
		r.flaw(fmt.Sprintf(`%v; JSON writes a backslash as \\ and a line break as \n`, err))
		return
	}
	r.out.WriteString(token)
}

func (r *repairer) flaw(message string) {
	r.flaws[r.out.Len()] = message
	r.out.WriteString(`""`)
}
