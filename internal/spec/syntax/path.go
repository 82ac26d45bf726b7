package syntax

import (
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

var plainKey = lazyregexp.New(`^[\w/-]{1,63}$`)

// PathKey returns the step of a path that leads to a key: .name or ["odd name"].
func PathKey(key string) string {
	if plainKey.MatchString(key) {
		return "." + key
	}
	return "[" + Quote(key) + "]"
}

// Index returns the path of a list's item.
func Index(list string, i int) string { return list + "[" + strconv.Itoa(i) + "]" }

// Join returns the path of an object's member. The whole file's path is "".
func Join(object, key string) string { return strings.TrimPrefix(object+PathKey(key), ".") }

// pathStep matches what Index and Join add to a path, without the dot.
var pathStep = lazyregexp.New(`\[\d+\]|\["(?:\\.|[^"\\])*"(?:\.\.\.)?\]|[^.\[]+`)

// LineOf returns the line of the value at a path, or else of the nearest one that leads there. It is 0 if none does.
func (n *Node) LineOf(path string) (line int) {
	for _, step := range pathStep.FindAllString(path, -1) {
		n = n.child(step)
		if n == nil {
			break
		}
		line = n.Line
	}
	return line
}

// child follows one step of a path. A key that is spelt as in the step goes before one in another spelling.
func (n *Node) child(step string) *Node {
	if n.Kind != List && step == firstItem {
		return n // One value may stand for a list.
	}
	var similar *Node
	for i := range n.Children {
		child := &n.Children[i]
		switch {
		case n.Kind == List && Index("", i) == step, n.Kind == Object && Join("", child.Key) == step:
			return child
		case similar == nil && Fold(child.Key) == Fold(step):
			similar = child
		}
	}
	return similar
}

// parent returns a path without its last step.
func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// within reports whether a path is outer or leads through it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
