//go:build real

package storage

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var seeds = flag.Int("seeds", 2, "how many random sequences of calls to compare")

const callsInASequence = 400

func TestAnswersMatchThoseOfFakeGCSServer(t *testing.T) {
	t.Parallel()
	l := startLab(t)
	peerURL := startPeer(t)
	// compare runs a sequence in the empty bucket of a new project.
	compare := func(t *testing.T, project string, seed int, spoil func(*http.Request)) error {
		user := member(l.Server, "submitter", project)
		bucket := "candor-" + project
		candor := newSide(t, spoiler{bearer(user.Token), spoil}, user.URL, bucket)
		return firstDifference(candor, newPeer(t, peerURL, bucket), seed)
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			check(t, compare(t, fmt.Sprint("seed", seed), seed, func(*http.Request) {}))
		})
	}
	// The first sequence passes above, and must fail on a server that overlooks one of these parts of a request.
	for _, name := range []string{"Range", "startOffset", "delimiter", "ifGenerationMatch", "ifMetagenerationMatch"} {
		t.Run("without "+name, func(t *testing.T) {
			err := compare(t, strings.ToLower(name), 0, func(r *http.Request) {
				r.Header.Del(name)
				query := r.URL.Query()
				query.Del(name)
				r.URL.RawQuery = query.Encode()
			})
			equal(t, "a difference is found", err != nil, true)
		})
	}
}

// spoiler is a transport that changes each request first.
type spoiler struct {
	next  http.RoundTripper
	spoil func(*http.Request)
}

func (s spoiler) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	s.spoil(request)
	return s.next.RoundTrip(request)
}

func firstDifference(candor *side, p *peer, seed int) error {
	g := generator{rand.New(rand.NewPCG(uint64(seed), 0)), p}
	for i := range callsInASequence {
		c := g.next()
		got := candor.do(c)
		if diff := cmp.Diff(p.expect(c), got, cmpopts.EquateEmpty()); diff != "" {
			return fmt.Errorf("the answer to call %d, %+v, differs (-want +got):\n%s", i, c, diff)
		}
	}
	return nil
}

// call is one use of the API, in terms that fit both servers.
type call struct {
	Kind, Name string
	// Condition is a precondition or "generation". Its Value is a version of the name or a metageneration.
	Condition  string
	Value      int64
	Parameters map[string]string
	Attributes resource
	Sources    []resource
	Patch      map[string]any
	Range      string
	PageSize   int
	Seed       byte
	Size       int
}

func (c call) data() []byte { return noise(c.Seed, c.Size) }

func (c call) isUpload() bool {
	return c.Kind == "media" || c.Kind == "multipart" || c.Kind == "resumable"
}

// names sort differently as objects and as paths, and some are an object at one time and a folder at another.
var names = []string{"a", "a.txt", "a-b", "a/b", "a/b/c", "a/b.c", "a/b0", "a/c/d/e", "a0", "b/a", "b/a-/x", "b/b", "B", "c d/100%", "c d/e+f?#", "é/ü"}

// placeholders are the empty objects with which clients mark folders.
var placeholders = []string{"a/", "a/c/", "b/", "f/g/"}

// generator makes calls that suit what the bucket holds, so that most of them succeed.
type generator struct {
	*rand.Rand
	peer *peer
}

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) next() call {
	c := call{Kind: pick(g, "media", "multipart", "resumable", "rewrite", "compose", "get", "download", "xml", "list", "list", "list", "patch", "delete", "delete")}
	c.Name = g.likelyLiveName()
	switch c.Kind {
	case "media", "multipart", "resumable":
		g.fillUpload(&c)
	case "rewrite", "compose":
		g.fillCopy(&c)
	case "download", "xml":
		// Google does not document ranges of an empty object, and the peer answers with "bytes 0--1/0".
		if g.peer.live[c.Name].size > 0 {
			first := g.IntN(30)
			c.Range = pick(g, "", fmt.Sprint(first, "-"), fmt.Sprint(first, "-", first+g.IntN(30)), fmt.Sprint("-", 1+first))
		}
	case "patch":
		c.Patch = map[string]any{"metadata": map[string]any{pick(g, "k1", "k2"): pick[any](g, "patched", nil)}}
		if g.IntN(2) == 0 {
			c.Patch["contentType"] = "text/patched"
		}
	case "list":
		return g.listing()
	}
	if g.IntN(2) == 0 {
		g.addCondition(&c)
	}
	return c
}

func (g generator) likelyLiveName() string {
	if len(g.peer.live) == 0 || g.IntN(6) == 0 {
		return pick(g, names...)
	}
	return pick(g, slices.Sorted(maps.Keys(g.peer.live))...)
}

// writableName leaves out what a folder cannot hold: "a" beside "a/b".
func (g generator) writableName(choices []string) string {
	return pick(g, slices.DeleteFunc(slices.Clone(choices), func(name string) bool {
		for other := range g.peer.live {
			if strings.HasPrefix(name, other+"/") || strings.HasPrefix(other, name+"/") {
				return true
			}
		}
		return false
	})...)
}

func (g generator) attributes() resource {
	return resource{ContentType: pick(g, "text/csv", "image/png"), Metadata: map[string]string{pick(g, "k1", "k2"): pick(g, "one", "zwö")}}
}

func (g generator) fillUpload(c *call) {
	c.Name = g.writableName(slices.Concat(names, placeholders))
	c.Attributes = g.attributes()
	c.Seed = byte(g.IntN(256))
	c.Size = pick(g, 0, 1, g.IntN(40), g.IntN(40), g.IntN(5000))
	if c.Kind == "resumable" && g.IntN(4) == 0 {
		c.Size += 256 * kib
	}
	if strings.HasSuffix(c.Name, "/") {
		c.Size = 0
	}
	if c.Kind == "multipart" {
		c.Attributes.MD5 = pick(g, "", md5Of(c.data()), md5Of(c.data()), md5Of([]byte("something else")))
	}
}

func (g generator) fillCopy(c *call) {
	c.Sources = []resource{{Name: c.Name}}
	c.Name = g.writableName(names)
	if c.Kind == "compose" || g.IntN(2) == 0 {
		c.Attributes = g.attributes()
	}
	if c.Kind == "compose" && g.IntN(4) > 0 {
		c.Sources = append(c.Sources, resource{Name: g.likelyLiveName()})
	}
}

// addCondition adds none where the call has another reason to fail, since Google does not say which reason wins.
func (g generator) addCondition(c *call) {
	hasWrongMD5 := c.Attributes.MD5 != "" && c.Attributes.MD5 != md5Of(c.data())
	lacksSource := slices.ContainsFunc(c.Sources, func(source resource) bool { return !g.peer.has(source.Name) })
	creates := c.isUpload() || len(c.Sources) > 0
	exists := g.peer.has(c.Name)
	if hasWrongMD5 || lacksSource || !creates && !exists {
		return
	}
	conditions := []string{"ifGenerationMatch"}
	switch {
	case c.Kind == "xml":
		conditions = []string{"generation"}
	case c.Kind == "get" || c.Kind == "download":
		conditions = append(conditions, "ifMetagenerationMatch", "ifGenerationNotMatch", "generation")
	case c.Kind == "delete":
		conditions = append(conditions, "ifMetagenerationMatch", "generation")
	case exists:
		conditions = append(conditions, "ifMetagenerationMatch")
	}
	c.Condition = pick(g, conditions...)
	newest := int64(len(g.peer.generations[c.Name]))
	switch {
	case c.Condition == "ifMetagenerationMatch":
		c.Value = g.peer.live[c.Name].metageneration + pick[int64](g, 0, 1)
	case creates:
		c.Value = pick(g, 0, newest, max(newest-1, 0))
	default:
		c.Value = pick(g, newest, max(newest-1, 1))
	}
}

func (g generator) listing() call {
	prefix := pick(g, "", "", g.startOfName())
	delimiter := pick(g, "", "/", "/", ".", "b")
	c := call{Kind: "list", PageSize: pick(g, 0, 1, 2, 5), Parameters: map[string]string{"prefix": prefix}}
	if delimiter != "" {
		c.Parameters["delimiter"] = delimiter
	}
	if g.IntN(4) == 0 { // The peer does not apply offsets to what this adds.
		c.Parameters["includeTrailingDelimiter"] = "true"
		return c
	}
	for _, key := range []string{"startOffset", "endOffset"} {
		offset := g.startOfName()
		// The peer holds a whole prefix against an offset, and Google each name in it. So no offset is within one.
		isWithinPrefix := delimiter != "" && strings.Contains(strings.TrimPrefix(offset, prefix), delimiter)
		if g.IntN(3) == 0 && !isWithinPrefix {
			c.Parameters[key] = offset
		}
	}
	return c
}

func (g generator) startOfName() string {
	name := []rune(pick(g, names...))
	return string(name[:1+g.IntN(len(name))])
}
