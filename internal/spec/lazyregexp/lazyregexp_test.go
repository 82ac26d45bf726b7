package lazyregexp

import "testing"

func panics(f func()) (did bool) {
	defer func() { did = recover() != nil }()
	f()
	return false
}

func TestAWrongExpressionFailsATestAtOnceAndAProgramAtItsFirstUse(t *testing.T) {
	if !panics(func() { New(`(`) }) {
		t.Error("a test got past a wrong expression")
	}

	inTest = false
	defer func() { inTest = true }()
	wrong := New(`(`)
	if !panics(func() { wrong.MatchString("") }) {
		t.Error("a wrong expression was used")
	}
}
