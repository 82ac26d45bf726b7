package layout

import (
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/spec/clusterfile"
	"github.com/candor-batch/candor/internal/spec/jobspec"
)

const clusterFilePage = "docs/cluster-file.md"

var (
	repository = os.DirFS("../..")

	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	fieldRow    = regexp.MustCompile("(?m)^\\| `([\\w.]+)` \\|")
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// fieldPaths lists the scalars, maps and lists of scalars in a type by their dotted JSON names.
func fieldPaths(prefix string, of reflect.Type) []string {
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	if of.Kind() != reflect.Struct || of == reflect.TypeFor[time.Time]() {
		return []string{strings.TrimPrefix(prefix, ".")}
	}
	var paths []string
	for _, field := range reflect.VisibleFields(of) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		paths = append(paths, fieldPaths(prefix+"."+name, field.Type)...)
	}
	return paths
}

// documentedFields reads the rows of a page's tables. The row `weight` in the section
// "Queues" stands for queues.weight. Those in "Settings" are at the top of the file.
func documentedFields(page string) []string {
	var paths []string
	for section := range strings.SplitSeq(page, "\n## ") {
		title, body, _ := strings.Cut(section, "\n")
		for _, row := range fieldRow.FindAllStringSubmatch(body, -1) {
			paths = append(paths, strings.TrimPrefix(strings.ToLower(title)+"."+row[1], "settings."))
		}
	}
	return paths
}

func TestTheClusterFilePageListsEveryField(t *testing.T) {
	fields := fieldPaths("", reflect.TypeFor[model.ClusterConfig]())
	documented := documentedFields(readPage(t, clusterFilePage))
	for _, field := range fields {
		if !slices.Contains(documented, field) {
			t.Errorf("%s has no row for %s", clusterFilePage, field)
		}
	}
	for _, field := range documented {
		if !slices.Contains(fields, field) {
			t.Errorf("%s has a row for %s, which is not a field", clusterFilePage, field)
		}
	}
}

func TestTheJobsPageListsEveryAddition(t *testing.T) {
	_, rest, _ := strings.Cut(readPage(t, "docs/jobs.md"), "\n### Additions\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	for _, field := range reflect.VisibleFields(reflect.TypeFor[jobspec.Options]()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !regexp.MustCompile("(?m)^\\|[^|]*`" + name + "`").MatchString(section) {
			t.Errorf("docs/jobs.md has no row for candor.%s", name)
		}
	}
}

func TestTheClusterFilePagesExamplesLoad(t *testing.T) {
	examples := 0
	for _, block := range fencedBlock.FindAllStringSubmatch(readPage(t, clusterFilePage), -1) {
		language, text := block[1], block[2]
		if language != "yaml" {
			continue
		}
		examples++
		if _, err := clusterfile.Read([]byte(text)); err != nil {
			t.Errorf("example %d of %s is refused: %v", examples, clusterFilePage, err)
		}
	}
	if examples == 0 {
		t.Errorf("%s has no example", clusterFilePage)
	}
}

// anchorsOf lists the anchors that GitHub gives to a page's headings.
func anchorsOf(page string) []string {
	var anchors []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fencedBlock.ReplaceAllString(page, ""), -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		anchor := strings.ReplaceAll(words, " ", "-")
		repeats := seen[anchor]
		seen[anchor]++
		if repeats > 0 {
			anchor += "-" + strconv.Itoa(repeats)
		}
		anchors = append(anchors, anchor)
	}
	return anchors
}

// brokenLinks lists the relative links of a page that lead to no file, or to no heading in it.
func brokenLinks(files fs.FS, name, page string) []string {
	prose := codeSpan.ReplaceAllString(fencedBlock.ReplaceAllString(page, ""), "")
	var broken []string
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		link := match[1]
		if !strings.Contains(link, "://") && !resolves(files, name, link) {
			broken = append(broken, link)
		}
	}
	return broken
}

func resolves(files fs.FS, from, link string) bool {
	file, anchor, hasAnchor := strings.Cut(link, "#")
	target := from
	if file != "" {
		target = path.Join(path.Dir(from), file)
	}
	if !hasAnchor {
		_, err := fs.Stat(files, target)
		return err == nil
	}
	text, err := fs.ReadFile(files, target)
	return err == nil && slices.Contains(anchorsOf(string(text)), anchor)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := fs.Glob(repository, "docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found %d pages: %v", len(pages), err)
	}
	for _, name := range append(pages, "README.md", "CHANGELOG.md", "examples/jobs/README.md") {
		for _, link := range brokenLinks(repository, name, readPage(t, name)) {
			t.Errorf("%s links to %s, which does not exist", name, link)
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"README.md": {},
		"docs/a.md": {Data: []byte("# A project's `jobs`\n## Limits\n## Limits\n```sh\n# comment\n```\n")},
	}
	for link, isBroken := range map[string]bool{
		"../README.md":          false,
		"a.md#a-projects-jobs":  false,
		"#limits-1":             false,
		"https://example.com/x": false,
		"README.md":             true,
		"a.md#comment":          true,
		"#limits-2":             true,
		"b.md#limits":           true,
	} {
		found := brokenLinks(files, "docs/a.md", "See [`this`]("+link+"), but not `[that](code.md)`.")
		if (len(found) > 0) != isBroken {
			t.Errorf("with a link to %s, the broken links are %v", link, found)
		}
	}
}
