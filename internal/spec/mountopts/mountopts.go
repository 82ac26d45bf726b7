// Package mountopts reads the mountOptions of a volume.
package mountopts

import (
	"slices"
	"strings"
)

// Options is a volume's mountOptions. Users write them as for mount(8), "ro,hard",
// or as for gcsfuse, "-o ro --implicit-dirs", in one entry or several.
type Options struct {
	Mount   []string // These are what mount -o takes.
	GCSFuse []string // These are gcsfuse's own flags, with their values.
	OnlyDir string   // This is the part of a bucket to mount.
}

// plainOptions are the options of mount(8) that may follow a gcsfuse flag without -o.
var plainOptions = []string{
	"ro", "rw", "defaults", "async", "exec", "suid", "dev", "noexec", "nosuid", "nodev", "nosymfollow", "allow_other",
}

// Parse reads the entries of mountOptions.
func Parse(entries []string) Options {
	var o Options
	words := strings.Fields(strings.Join(entries, " "))
	for i := 0; i < len(words); i++ {
		word := words[i]
		list, isMountList := strings.CutPrefix(word, "-o=")
		if isMountList || !strings.HasPrefix(word, "-") {
			o.Mount = append(o.Mount, strings.FieldsFunc(list, func(r rune) bool { return r == ',' })...)
			continue
		}
		if word == "-o" {
			continue
		}
		name, value, hasValue := strings.Cut(word, "=")
		if !hasValue && i+1 < len(words) && isFlagValue(words[i+1]) {
			i++
			value = words[i]
			word += "=" + value
		}
		if strings.TrimLeft(name, "-") == "only-dir" {
			o.OnlyDir = value
		} else {
			o.GCSFuse = append(o.GCSFuse, word)
		}
	}
	return o
}

// isFlagValue reports whether the word after a gcsfuse flag is that flag's value. It is
// in "--uid 1000" and "--cache-size -1", but not in "--implicit-dirs ro".
func isFlagValue(word string) bool {
	if word == "-1" {
		return true
	}
	first, _, _ := strings.Cut(word, ",")
	return !strings.HasPrefix(word, "-") && !slices.Contains(plainOptions, first)
}

// ReadOnly reports whether the volume is read-only. As in mount(8), the last of ro and rw counts.
func (o Options) ReadOnly() bool {
	for _, option := range slices.Backward(o.Mount) {
		if option == "ro" || option == "rw" {
			return option == "ro"
		}
	}
	return false
}
