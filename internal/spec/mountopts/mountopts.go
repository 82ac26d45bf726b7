// Package mountopts reads the mountOptions of a volume.
package mountopts

import (
	"slices"
	"strings"

	"cloud.google.com/go/batch/apiv1/batchpb"
)

// Options is a volume's mountOptions. Users write them as for mount(8), "ro,hard", or as
// for gcsfuse, "-o ro --implicit-dirs" with one dash or two, in one entry or several.
type Options struct {
	Mount   []string // These are what mount -o takes.
	GCSFuse []Flag
	OnlyDir string // This is the part of a bucket to mount.
}

const onlyDir = "only-dir"

// plainOptions are the options of mount(8) that may follow any gcsfuse flag without -o.
var plainOptions = []string{
	"ro", "rw", "defaults", "async", "exec", "suid", "dev", "noexec", "nosuid", "nodev", "nosymfollow", "allow_other",
}

// Of reads the options of a volume. For a bucket, gcsfuse's flags may also stand among
// the options for mount, as they do in fstab: "rw,implicit_dirs".
func Of(volume *batchpb.Volume) Options {
	p := parser{isBucket: volume.GetGcs() != nil}
	words := strings.Fields(strings.Join(volume.GetMountOptions(), " "))
	for len(words) > 0 {
		words = p.take(words[0], words[1:])
	}
	return p.Options
}

type parser struct {
	Options
	isBucket bool
}

// take reads one word, and its value if that follows. It returns the words that are left.
func (p *parser) take(word string, rest []string) []string {
	if !strings.HasPrefix(word, "-") {
		p.addList(word)
		return rest
	}
	written, value, hasValue := strings.Cut(strings.TrimLeft(word, "-"), "=")
	if written == "o" {
		p.addList(value)
		return rest
	}
	name, _ := flagName(written)
	if !hasValue && len(rest) > 0 && isValueOf(name, rest[0]) {
		value = rest[0]
		rest = rest[1:]
	}
	p.addFlag(name, value)
	return rest
}

func (p *parser) addList(list string) {
	for option := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		written, value, _ := strings.Cut(option, "=")
		name, isKnown := flagName(strings.TrimLeft(written, "-"))
		if p.isBucket && isKnown || strings.HasPrefix(option, "-") {
			p.addFlag(name, value)
		} else {
			p.Mount = append(p.Mount, option)
		}
	}
}

func (p *parser) addFlag(name, value string) {
	if name == onlyDir {
		p.OnlyDir = value
	} else {
		p.GCSFuse = append(p.GCSFuse, Flag{Name: name, Value: value})
	}
}

// isValueOf reports whether the word after a gcsfuse flag is that flag's value. It is
// in "--uid 1000" and "--cache-size -1", but not in "--implicit-dirs ro".
func isValueOf(name, word string) bool {
	if known, isKnown := knownFlags[name]; isKnown && !known.takesValue {
		return word == "true" || word == "false"
	}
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

// BeyondFolder lists the options that ask for more than a plain folder gives, apart from ro and --only-dir.
func (o Options) BeyondFolder() (options []string) {
	for _, option := range o.Mount {
		if !slices.Contains([]string{"ro", "rw", "defaults", "async", "exec", "suid", "dev", "allow_other", "_netdev"}, option) {
			options = append(options, option)
		}
	}
	for _, flag := range o.GCSFuse {
		if flag.Effect() != Tunes {
			options = append(options, flag.String())
		}
	}
	return options
}
