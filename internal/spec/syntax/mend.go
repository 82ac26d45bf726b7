package syntax

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// mend rewrites text that hujson refused, keeping its lines. What can mean only
// one thing is put right: # comments, bare keys, single quotes, tabs in strings.
// A bad key or value is replaced and returned as a flaw, by its new offset, so
// that the rest of the file is still checked. Broken structure is an error.
func mend(text string) (mended string, flaws map[int]string, err error) {
	m := mender{flaws: map[int]string{}, line: 1, want: wantValue}
	for text != "" {
		kind, n := nextToken(text)
		token := text[:n]
		switch kind {
		case tokenSpace, tokenComment, tokenHashComment:
		case tokenUnclosed:
			err = m.unclosed(token)
		case tokenPunctuation:
			err = m.punctuation(token[0])
		default:
			err = m.scalar(kind, token)
		}
		if err != nil {
			return "", nil, err
		}
		lines := strings.Count(token, "\n")
		m.out.WriteString(strings.Repeat("\n", lines))
		m.line += lines
		text = text[n:]
	}
	if len(m.open) > 0 {
		top := m.top()
		m.line = top.line
		return "", nil, m.fail(len(m.open)-1, "the %c on this line is never closed; a %c is missing, or the file is cut short", top.opener, top.closer())
	}
	if m.want == wantValue {
		return "", nil, emptyFile()
	}
	return m.out.String(), m.flaws, nil
}

func emptyFile() error { return Refusal("", 0, "the file is empty") }

type expectation uint8

const (
	wantValue expectation = iota
	wantKey
	wantColon
	wantComma
)

type mender struct {
	out     strings.Builder
	flaws   map[int]string
	line    int
	open    []bracket
	want    expectation
	keyAt   int  // the latest key's offset in out
	keyBare bool // it had no quotes
	endLine int  // where the outermost bracket closed
}

// bracket is an open object or list, and the member or item being read.
type bracket struct {
	opener byte
	line   int
	key    string
	index  int
}

func (b *bracket) closer() byte { return b.opener + 2 } // so it is in ASCII, for both

func (m *mender) top() *bracket { return &m.open[len(m.open)-1] }

func (m *mender) punctuation(c byte) error {
	if c != ':' {
		m.endLoneWord()
	}
	switch {
	case len(m.open) == 0 && (m.want != wantValue || c != '{' && c != '['):
		return m.unexpected(string(c))
	case (c == '{' || c == '[') && m.want == wantValue:
		if len(m.open) == MaxDepth {
			return tooDeep(m.line)
		}
		m.open = append(m.open, bracket{opener: c, line: m.line})
		m.startItem()
	case c == ':' && m.want == wantColon:
		m.want = wantValue
	case c == ',' && m.want == wantComma:
		m.top().index++
		m.startItem()
	case m.want == wantValue && m.top().opener == '{' && c != ':':
		m.flaw(NoValue)
		m.want = wantComma
		return m.punctuation(c)
	case (c == '}' || c == ']') && m.want != wantColon:
		if top := m.top(); c != top.closer() {
			return m.fail(len(m.open)-1, "this %c does not match the %c on line %d; remove it, or add the %c that is missing before it",
				c, top.opener, top.line, top.closer())
		}
		m.open, m.want, m.endLine = m.open[:len(m.open)-1], wantComma, m.line
	default:
		return m.unexpected(string(c))
	}
	m.out.WriteByte(c)
	return nil
}

func (m *mender) startItem() {
	m.want, m.top().key = wantValue, ""
	if m.top().opener == '{' {
		m.want = wantKey
	}
}

// endLoneWord deals with a bare word that stands for whole members, as in {VM_RESOURCES}.
func (m *mender) endLoneWord() {
	if m.want == wantColon && m.keyBare {
		m.flaws[m.keyAt] = Quote(m.top().key) + ` is a placeholder that was never filled in; replace it with "field": value pairs`
		m.out.WriteString(":null")
		m.want = wantComma
	}
}

var pythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}

// numberLike is for the schema to judge: +1, 010, 1_000, 90m.
var numberLike = regexp.MustCompile(`^[-+.]?\d[\w.+-]*$`)

func (m *mender) scalar(kind tokenKind, token string) error {
	isKey := m.want == wantKey
	switch {
	case isKey:
		m.keyAt, m.keyBare, m.want = m.out.Len(), kind == tokenWord, wantColon
		m.top().key = strings.Trim(token, `"'`+curlyQuotes)
	case m.want == wantValue:
		m.want = wantComma
	default:
		return m.unexpected(token)
	}
	switch {
	case kind == tokenCurly:
		m.flaw(curlyQuoted(token))
	case kind == tokenString:
		m.quoted(token)
	case Placeholder(token) != "":
		m.flaw(Unfilled(Placeholder(token)))
	case !isKey && json.Valid([]byte(token)):
		m.out.WriteString(token)
	case !isKey && pythonWords[token] != "":
		m.out.WriteString(pythonWords[token])
	case isKey || numberLike.MatchString(token):
		m.quoted("'" + token + "'")
	default:
		m.flaw(Quote(token) + " has no quotes; add them, or if it is a placeholder, replace it with a value")
	}
	return nil
}

func (m *mender) quoted(token string) {
	if token[0] == '\'' {
		if strings.Contains(token, `\`) {
			m.flaw("a backslash in single quotes means one thing in YAML and another in Python; use double quotes")
			return
		}
		token = `"` + strings.ReplaceAll(token[1:len(token)-1], `"`, `\"`) + `"`
	}
	token = strings.ReplaceAll(token, "\t", `\t`)
	if err := json.Unmarshal([]byte(token), new(string)); err != nil {
		m.flaw(fmt.Sprintf(`%v; JSON writes a backslash as \\ and a line break as \n`, err))
		return
	}
	m.out.WriteString(token)
}

func (m *mender) flaw(message string) {
	m.flaws[m.out.Len()] = message
	m.out.WriteString(`""`)
}
