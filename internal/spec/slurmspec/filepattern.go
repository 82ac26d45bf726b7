package slurmspec

import (
	"path"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// FileWords are the values of a file pattern's letters, such as 'j'.
type FileWords map[byte]string

var fileWord = lazyregexp.New(`%(\d{0,2})([%A-Za-z])`)

// maxPadding is the most digits to which a width, as in %5j, pads a number.
const maxPadding = 10

// File fills in a pattern such as "slurm-%j.out". A relative path starts in dir.
func (w FileWords) File(dir, pattern string) string {
	name := w.name(pattern)
	if path.IsAbs(name) {
		return name
	}
	return path.Join(dir, name)
}

func (w FileWords) name(pattern string) string {
	if strings.Contains(pattern, `\`) { // In Slurm, a backslash anywhere turns all the letters off.
		return strings.ReplaceAll(pattern, `\`, "")
	}
	return fileWord.ReplaceAllStringFunc(pattern, w.fill)
}

func (w FileWords) fill(word string) string {
	value, known := w[word[len(word)-1]]
	if index := w['a']; strings.HasSuffix(word, "b") && index != "" { // It is the last digit of the array's index.
		value = index[len(index)-1:]
		known = true
	}
	isNumber := strings.Trim(value, "0123456789") == ""
	switch {
	case word == "%%":
		return "%"
	case !known:
		return word
	case !isNumber:
		return value
	}
	width, _ := strconv.Atoi(word[1 : len(word)-1]) // An absent width is 0.
	return strings.Repeat("0", max(0, min(width, maxPadding)-len(value))) + value
}
