package buckets

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// plantAll writes plain files, and makes a folder for each name that ends in a slash.
func (f *fixture) plantAll(names ...string) {
	f.t.Helper()
	for _, name := range names {
		if isPlaceholder(name) {
			f.must(os.MkdirAll(f.at(name), 0o755))
		} else {
			f.plant(name, name)
		}
	}
}

// listAll follows a list to its end, and returns the names of its objects and its prefixes.
func (f *fixture) listAll(q Query, work int) (objects, prefixes []string) {
	f.t.Helper()
	for range 10_000 {
		page, err := f.list(f.t.Context(), q, work)
		f.must(err)
		// An object and the prefix of the same name stay together.
		if size := len(page.Objects) + len(page.Prefixes); q.MaxResults > 0 && size > max(q.MaxResults, 2) {
			f.t.Fatalf("%+v gives a page of %d", q, size)
		}
		for _, o := range page.Objects {
			described := f.stat(o.Name)
			described.earlierCRC32C = o.earlierCRC32C // Stat may have stored the hashes since.
			if !reflect.DeepEqual(o, described) {
				f.t.Fatalf("%+v is listed as %+v", described, o)
			}
			objects = append(objects, o.Name)
		}
		prefixes = append(prefixes, page.Prefixes...)
		q.PageToken = page.NextPageToken
		if q.PageToken == "" {
			return objects, prefixes
		}
	}
	f.t.Fatalf("%+v has no last page", q)
	return nil, nil
}

// lists compares a list with "OBJECT... | PREFIX...".
func (f *fixture) lists(q Query, want string) {
	f.t.Helper()
	objects, prefixes := f.listAll(q, maxPageWork)
	if got := strings.Join(slices.Concat(objects, []string{"|"}, prefixes), " "); got != want {
		f.t.Errorf("%+v lists %q, want %q", q, got, want)
	}
}

func TestListsFollowGooglesRules(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.plantAll("a0", "a/b", "a/c/d", "a-b", "a.b/c", "empty/", "é", "line\nfeed", "bad\xff", stagingName+"/temp-1")
	_, err := f.Write(t.Context(), Target{Name: "a/"}, 0, strings.NewReader(""))
	f.must(err)
	for q, want := range map[Query]string{
		{}:               "a-b a.b/c a/ a/b a/c/d a0 empty/ é |",
		{Delimiter: "/"}: "a-b a0 é | a.b/ a/ empty/",
		{Delimiter: "/", IncludeTrailingDelimiter: true}: "a-b a/ a0 empty/ é | a.b/ a/ empty/",
		{Delimiter: "/", Prefix: "a/"}:                   "a/ a/b | a/c/",
		{Delimiter: "/", StartOffset: "a/c"}:             "a0 é | a/ empty/",
		{Delimiter: "/", StartOffset: "a/d"}:             "a0 é | empty/",
		{Delimiter: "/", EndOffset: "a.b/c"}:             "a-b |",
		{Delimiter: "/", MatchGlob: "a*/"}:               "| a.b/ a/",
		{Delimiter: "b", Prefix: "a"}:                    "a/ a/c/d a0 | a-b a.b a/b",
		{Delimiter: "/c", Prefix: "a"}:                   "a-b a/ a/b a0 | a.b/c a/c",
		{MatchGlob: "**/{c,d}"}:                          "a.b/c a/c/d |",
		{Prefix: "a/../"}:                                "|",
		{Prefix: "/"}:                                    "|",
		{Prefix: "a0/"}:                                  "|",
		{Prefix: stagingName + "/"}:                      "|",
	} {
		f.lists(q, want)
	}
	for _, q := range []Query{{PageToken: "?"}, {PageToken: "AAAA"}, {MatchGlob: "["}, {MaxResults: -1}, {Prefix: strings.Repeat("a", 1025)}} {
		if _, err := f.List(t.Context(), q); !errors.Is(err, Invalid) {
			t.Errorf("%+v gives %v", q, err)
		}
	}
}

func TestAListShowsNothingOutsideTheView(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.plantAll("team/ours/file", "team/ours/sub/file", "team/theirs/file", "team/note", "private/key")
	f.service.config.Private = []string{f.dir + "/private"}
	for link, target := range map[string]string{"same": "sub", "up": "..", "loop": ".", "other": "../theirs", "note": "../note", "out": "/", "self": "self"} {
		f.must(os.Symlink(target, f.dir+"/team/ours/"+link))
	}
	view := f.viewOf("data", "team/ours", "absent/folder")
	view.lists(Query{}, "team/ours/file team/ours/same/file team/ours/sub/file |")
	view.lists(Query{Delimiter: "/"}, "| team/")
	view.lists(Query{Delimiter: "/", Prefix: "team/"}, "| team/ours/")
	view.lists(Query{Delimiter: "/", Prefix: "team/ours/"}, "team/ours/file | team/ours/same/ team/ours/sub/")
	view.lists(Query{Delimiter: "/", Prefix: "team/ours/up/"}, "|")
	view.lists(Query{Prefix: "team/theirs/"}, "|")
	f.viewOf("data", "").lists(Query{Delimiter: "/"}, "| team/")
}

func TestAListJoinsTheFoldersThatAreMapped(t *testing.T) {
	t.Parallel()
	deep := t.TempDir()
	b := newFixture(t, func(c *Config) {
		for _, key := range []string{"data/x/y", "data/p/q", "other/p/q"} {
			c.Folders[key] = deep
		}
	})
	c := b.viewOf("other", "")
	b.plantAll("a", "x/y/hidden", "x/z")
	b.must(os.WriteFile(deep+"/file", nil, 0o644))
	b.lists(Query{}, "a p/q/file x/y/file x/z |")
	b.lists(Query{Delimiter: "/"}, "a | p/ x/")
	c.lists(Query{}, "p/q/file |")
	c.lists(Query{Delimiter: "/", Prefix: "p/"}, "| p/q/")
}

func TestAListHashesOnlyWhatIsQuickToRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.plantAll("huge", "small")
	f.must(os.Truncate(f.dir+"/huge", 100<<30))
	page, err := f.List(t.Context(), Query{})
	f.must(err)
	if huge, small := page.Objects[0], page.Objects[1]; huge.Size != 100<<30 || huge.CRC32C != nil || !hashesFit(small, "small") {
		t.Errorf("the objects are %+v", page.Objects)
	}
}

func TestAPageEndsEarlyIfItsMetadataIsLargeOrItsGlobIsSlow(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	attrs := Attrs{Metadata: map[string]string{"k": strings.Repeat("v", MaxMetadataBytes-1)}}
	const count = maxProposed + 2
	for i := range count {
		_, err := f.Write(t.Context(), Target{Name: fmt.Sprintf("%0200d", i), Attrs: attrs}, 0, strings.NewReader(""))
		f.must(err)
	}
	page, err := f.List(t.Context(), Query{})
	f.must(err)
	if all, _ := f.listAll(Query{}, maxPageWork); len(page.Objects) != maxProposed || len(all) != count {
		t.Errorf("the first page has %d objects, and all have %d", len(page.Objects), len(all))
	}
	for glob, endsEarly := range map[string]bool{"*z": false, strings.Repeat("*0", 500) + "z": true} {
		page, err := f.list(t.Context(), Query{MatchGlob: glob}, 10*count)
		f.must(err)
		if hasMore := page.NextPageToken != ""; hasMore != endsEarly {
			t.Errorf("a glob of %d bytes gives the token %q", len(glob), page.NextPageToken)
		}
	}
}

// Each seed is a bucket that changes between lists, by the API and behind its back.
func TestListsAgreeWithStatAndASortedSlice(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := listModel{fixture: shared.anotherServer().viewOf(fmt.Sprint("candor-", seed), ""), Rand: rand.New(rand.NewPCG(seed, 0))}
			m.t = t
			m.limitIndex(indexLimits{small: m.IntN(5), folders: 1 + m.IntN(20), folderBytes: 1 << 20, totalBytes: 1 << 20})
			m.service.index.ignoresEvents = seed%3 == 0
			for range 4 {
				for range 12 {
					m.changeAtRandom()
				}
				view := m.viewOf(m.name, [][]string{{""}, {""}, {"a"}, {"a/b", "b"}}[m.IntN(4)]...)
				all := namesByStat(view, "", nil)
				slices.Sort(all)
				for range 15 {
					q := m.query()
					objects, prefixes := view.listAll(q, []int{1, 100, maxPageWork, maxPageWork}[m.IntN(4)])
					wantObjects, wantPrefixes := listSlice(all, q)
					if !slices.Equal(objects, wantObjects) || !slices.Equal(prefixes, wantPrefixes) {
						t.Fatalf("%+v in %q of %q\n got %q %q\nwant %q %q", q, view.parts, all, objects, prefixes, wantObjects, wantPrefixes)
					}
				}
			}
		})
	}
}

type listModel struct {
	*fixture
	*rand.Rand
}

func (m listModel) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m listModel) randomName() string {
	parts := make([]string, 1+m.IntN(3))
	for i := range parts {
		parts[i] = m.pick("a", "a", "b", "a-b", "a0", "é")
	}
	return path.Join(parts...)
}

// changeAtRandom ignores failures, since many random names clash with others.
func (m listModel) changeAtRandom() {
	name := m.randomName()
	file := filepath.Join(m.dir, name)
	// A folder is a prefix even if its only entries are no objects, so those get a file beside them.
	prepare := func() {
		_ = os.MkdirAll(filepath.Dir(file), 0o755)
		_ = os.WriteFile(filepath.Dir(file)+"/kept", nil, 0o644)
	}
	switch m.IntN(12) {
	case 0:
		_ = os.MkdirAll(file, 0o755)
	case 1:
		prepare()
		_ = os.Symlink(m.pick(".", "..", "a", "../b", "/", filepath.Join(m.dir, m.randomName())), file)
	case 2:
		prepare()
		_ = unix.Mkfifo(file+".fifo", 0o644)
	case 3:
		_ = os.Remove(file)
	case 4:
		_ = unix.Renameat2(unix.AT_FDCWD, m.dir+"/a0", unix.AT_FDCWD, m.dir+"/"+m.pick("b", "é"), uint(m.IntN(2)*unix.RENAME_EXCHANGE))
	case 5, 6:
		_ = m.Delete(m.t.Context(), name+m.pick("", "/"), Conditions{})
	case 7, 8:
		_, _ = m.Write(m.t.Context(), Target{Name: name + m.pick("", "/")}, 0, strings.NewReader(""))
	default:
		_ = os.MkdirAll(filepath.Dir(file), 0o755)
		_ = unix.Mknod(file, unix.S_IFREG|0o644, 0)
	}
}

func (m listModel) query() Query {
	sometimes := func() string {
		name := m.randomName() + "/"
		return m.pick("", "", name[:m.IntN(len(name)+1)])
	}
	return Query{
		Prefix: sometimes(), StartOffset: sometimes(), EndOffset: sometimes(),
		Delimiter: m.pick("", "/", "/", "-", "a", "b/", "/a"), IncludeTrailingDelimiter: m.IntN(2) == 0,
		MatchGlob: m.pick("", "", "", "", "a/**", "**/b", "*/", "**0*"), MaxResults: m.IntN(5),
	}
}

// namesByStat tries every name below a folder. It does not follow a link to a folder that holds one of those above.
func namesByStat(f *fixture, folder string, above []string) (names []string) {
	resolved, err := filepath.EvalSymlinks(filepath.Join(f.dir, folder))
	if err != nil || slices.ContainsFunc(above, func(dir string) bool { return isWithin(dir, resolved) }) {
		return nil
	}
	entries, err := os.ReadDir(resolved + "/")
	if err != nil {
		return nil
	}
	candidates := []string{folder}
	for _, entry := range entries {
		candidates = append(candidates, folder+entry.Name())
		names = append(names, namesByStat(f, folder+entry.Name()+"/", append(slices.Clip(above), resolved))...)
	}
	for _, name := range candidates {
		if _, err := f.Stat(f.t.Context(), name, Conditions{}); err == nil {
			names = append(names, name)
		}
	}
	return names
}

func listSlice(sorted []string, q Query) (objects, prefixes []string) {
	pattern, _ := compileGlob(q.MatchGlob)
	for _, name := range sorted {
		rest, hasPrefix := strings.CutPrefix(name, q.Prefix)
		if !hasPrefix || name < q.StartOffset || q.EndOffset != "" && name >= q.EndOffset {
			continue
		}
		shown := name
		before, after, isRolledUp := strings.Cut(rest, q.Delimiter)
		isRolledUp = isRolledUp && q.Delimiter != ""
		if isRolledUp {
			shown = q.Prefix + before + q.Delimiter
		}
		if q.MatchGlob != "" && !pattern.MatchString(shown) {
			continue
		}
		if isRolledUp {
			prefixes = append(prefixes, shown)
		}
		if !isRolledUp || after == "" && q.IncludeTrailingDelimiter {
			objects = append(objects, name)
		}
	}
	return objects, slices.Compact(prefixes)
}

func TestGlobsHaveGooglesSyntax(t *testing.T) {
	names := []string{"foo/bar", "foo/baz", "foo/x/y/bar", "foobar", "é", "a*b", "a,b", "]", "-"}
	for pattern, want := range map[string]string{
		"foo*bar":          "foobar",
		"foo**bar":         "foo/bar foo/x/y/bar foobar",
		"foo/**/bar":       "foo/bar foo/x/y/bar",
		"**/{foobar,baz}":  "foo/baz foobar",
		"foo/{b{ar,z},*z}": "foo/bar foo/baz",
		"*/ba[rz]":         "foo/bar foo/baz",
		"*/ba[!a-y]":       "foo/baz",
		"*/ba[^z]":         "foo/bar",
		"foo?bar":          "",
		"?":                "é ] -",
		"[]-]":             "] -",
		`a\*b`:             "a*b",
		"a,b":              "a,b",
		"a.b":              "",
	} {
		compiled, err := compileGlob(pattern)
		if err != nil {
			t.Fatalf("%s: %v", pattern, err)
		}
		matched := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !compiled.MatchString(name) || !strings.HasPrefix(name, compiled.prefix)
		})
		if got := strings.Join(matched, " "); got != want {
			t.Errorf("%s matches %q, want %q", pattern, got, want)
		}
	}
	for _, pattern := range []string{"[a", "[a-", "[]", "{a,b", `a\`, "[z-a]", "\xff"} {
		if _, err := compileGlob(pattern); err == nil {
			t.Errorf("%q is accepted", pattern)
		}
	}
}
