package buckets

import (
	"errors"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

// A name is refused and changes nothing, or its object is the file of that very name, and is listed and deleted by it.
func FuzzObjectNames(f *testing.F) {
	for _, name := range []string{"a b/é;%2F?.txt", "a/folder/", "a/../b", "/a", "..a/.../\\", stagingName + "/a", strings.Repeat("a", maxPartBytes)} {
		f.Add(name)
	}
	shared := newFixture(f)
	f.Fuzz(func(t *testing.T, name string) {
		b := *shared
		b.t = t
		content := "content"
		if isPlaceholder(name) {
			content = ""
		}
		err := b.tryPut(name, content)
		if errors.Is(err, Invalid) {
			b.hasTree()
			return
		}
		b.must(err)
		if !isPlaceholder(name) {
			b.holds(name, content)
			if onDisk, err := os.ReadFile(b.dir + "/" + name); string(onDisk) != content {
				t.Errorf("the file has %q, %v", onDisk, err)
			}
		}
		page, err := b.List(t.Context(), Query{Prefix: name})
		b.must(err)
		if len(page.Objects) != 1 || page.Objects[0].Name != name {
			t.Errorf("the list has %+v", page.Objects)
		}
		b.remove(name)
		b.hasTree()
	})
}

// A list looks only at names with a glob's prefix, so no other may match. A name with each character escaped matches only itself.
func FuzzGlob(f *testing.F) {
	f.Add("logs/**/{a,[!b-d]?}*.txt", "logs/x/y/a.txt")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		if !utf8.ValidString(name) || len(pattern) > MaxNameBytes {
			return
		}
		if g, err := compileGlob(pattern); err == nil && g.MatchString(name) && !strings.HasPrefix(name, g.prefix) {
			t.Errorf("the name matches, and lacks the prefix %q", g.prefix)
		}
		var escaped strings.Builder
		for _, character := range name {
			escaped.WriteString(`\` + string(character))
		}
		literal, err := compileGlob(escaped.String())
		if err != nil {
			t.Fatal(err)
		}
		if !literal.MatchString(name) || literal.MatchString(name+"\n") || literal.MatchString("a"+name) {
			t.Errorf("the escaped name becomes %s", literal)
		}
	})
}
