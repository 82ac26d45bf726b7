// Package outputglob reads the patterns of a job's outputs. It is internal to Candor.
package outputglob

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// MaxPatterns is how many patterns a job may have.
const MaxPatterns = 100

// These bound the work of matching one name, which grows with the product of the alternatives.
const (
	maxBytes  = 1024
	maxBraces = 3
	maxCommas = 32
)

// Pattern chooses paths within a working folder. A folder that it matches stands for all that lies in it.
type Pattern struct {
	// Text is the pattern as it was written.
	Text string

	clean string
	// glob is clean as doublestar takes it.
	glob string
	// leading has a pattern for each of the first folders of any match.
	leading []string
	// isOpenEnded says that a match may lie at any depth below those folders.
	isOpenEnded bool
}

var (
	variable      = lazyregexp.New(`(^|[^\\])\$[A-Za-z_{(]`)
	urlOrDrive    = lazyregexp.New(`^[A-Za-z][A-Za-z0-9]*://|^[A-Za-z]:\\`)
	escapedLetter = lazyregexp.New(`(^|[^\\])\\[\pL\d]`)
	escapeOrClass = lazyregexp.New(`\\.|\[(\\.|[^\]\\])+\]`)
)

// Parse checks a pattern. Its error is a clause that can follow the pattern.
func Parse(text string) (Pattern, error) {
	if err := check(text); err != nil {
		return Pattern{}, err
	}
	p := Pattern{Text: text, clean: path.Clean(text)}
	if p.clean == "." {
		p.clean = "**"
	}
	if !doublestar.ValidatePattern(p.clean) {
		return Pattern{}, errors.New(`has a [ ] or { } that is empty or not closed, or ends in \; write \ before such a character to match it`)
	}
	p.glob = escapeOrClass.ReplaceAllStringFunc(p.clean, excludeSlash)
	if slices.ContainsFunc(escapeOrClass.FindAllString(p.glob, -1), isClassWithSlash) {
		return Pattern{}, errors.New("has a [ ] that includes /; it can match only a character of a name")
	}
	for part := range strings.SplitSeq(p.clean, "/") {
		if mayCrossFolders(part) {
			p.isOpenEnded = true
			break
		}
		p.leading = append(p.leading, part)
	}
	return p, nil
}

// mayCrossFolders reports whether the part of a pattern between two slashes may match more than one name.
func mayCrossFolders(part string) bool {
	endsWithinBraces := !doublestar.ValidatePattern(part)
	if endsWithinBraces || strings.Contains(part, "**") {
		return true
	}
	// Braces may bring two stars together, as in {a,*}*.
	return doublestar.MatchUnvalidated(part, "a/b")
}

// excludeSlash adds the slash to a negated class, which doublestar would otherwise let match one. It is
// written as a range, so that it cannot form another with a hyphen that follows.
func excludeSlash(token string) string {
	if strings.HasPrefix(token, "[!") || strings.HasPrefix(token, "[^") {
		return "[!/-/" + token[2:]
	}
	return token
}

func isClassWithSlash(token string) bool {
	return strings.HasPrefix(token, "[") && doublestar.MatchUnvalidated(token, "/")
}

func check(text string) error {
	isSeparator := func(r rune) bool { return strings.ContainsRune("/{,}", r) }
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("is empty; name a file or a folder, such as results")
	case len(text) > maxBytes:
		return fmt.Errorf("is longer than %d bytes", maxBytes)
	case strings.ContainsFunc(text, unicode.IsControl):
		return errors.New("has a line break or another control character; give each pattern by itself")
	case urlOrDrive.MatchString(text), path.IsAbs(text), text == "~", strings.HasPrefix(text, "~/"):
		return errors.New("must be a path within the task's working folder, such as results")
	case slices.Contains(strings.FieldsFunc(text, isSeparator), ".."):
		return errors.New("has .., and outputs must lie within the task's working folder")
	case strings.HasPrefix(text, "!"):
		return errors.New(`begins with !, but a pattern cannot exclude files; write \! to match that character`)
	case variable.MatchString(text):
		return errors.New(`has a variable, which is not filled in; each task has a folder of its own, so write * in its place, or \$ to match that character`)
	case escapedLetter.MatchString(text):
		return errors.New(`has \ between folders; write /`)
	case strings.Count(text, "{") > maxBraces, strings.Count(text, ",") > maxCommas:
		return fmt.Errorf("has more than %d braces or %d commas; split it into several patterns", maxBraces, maxCommas)
	}
	return nil
}

// Matches reports whether the pattern names this very path, which is clean and relative.
func (p Pattern) Matches(name string) bool {
	return name == p.clean || doublestar.MatchUnvalidated(p.glob, name)
}

// MayMatchWithin reports whether a folder has to be searched. It spares a walk through all that a task has installed.
func (p Pattern) MayMatchWithin(folder string) bool {
	if strings.HasPrefix(p.clean, folder+"/") {
		return true
	}
	parts := strings.Split(folder, "/")
	if len(parts) >= len(p.leading) && !p.isOpenEnded {
		return false
	}
	for i := range min(len(parts), len(p.leading)) {
		if !doublestar.MatchUnvalidated(p.leading[i], parts[i]) {
			return false
		}
	}
	return true
}
