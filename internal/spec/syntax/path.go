package syntax

import (
	"regexp"
	"strconv"
	"strings"
)

var plainKey = regexp.MustCompile(`^[\w/-]{1,63}$`)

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

// parent returns a path without its last step.
func parent(path string) string { return path[:max(0, strings.LastIndexAny(path, ".["))] }

// within reports whether a path is outer or leads through it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
