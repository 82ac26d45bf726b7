package model

import "strings"

// MaxJobBytes is the size of the largest job file.
const MaxJobBytes = 1 << 20

// maxNameBytes bounds the id of a job, a project or a location.
const maxNameBytes = 63

// IsID reports whether text has the form of a job's id: lower-case letters, digits and hyphens,
// with a letter first and no hyphen last.
func IsID(text string) bool {
	if text == "" || len(text) > maxNameBytes {
		return false
	}
	startsWithLetter := text[0] >= 'a' && text[0] <= 'z'
	return startsWithLetter && !strings.HasSuffix(text, "-") && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// IsScope reports whether text can name a project or a location. It is an id or a number.
func IsScope(text string) bool {
	isNumber := text != "" && len(text) <= maxNameBytes && strings.Trim(text, "0123456789") == ""
	return isNumber || IsID(text)
}
