// Package runflags reads a container's options, one string of `docker run`
// flags, into the Docker Engine API's types. Each flag is honoured, ignored or
// refused by name. It touches no file, process or network, and is internal to Candor.
//
// The options may refer to the task's variables, so they are read twice:
//
//	_, err := runflags.Parse(options)           // at submission
//	flags, err := runflags.Expand(options, env) // on the node
package runflags

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/moby/moby/api/types/container"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"github.com/spf13/pflag"
)

// Limits on the options, as written and with their variables filled in.
const (
	MaxBytes         = 64 << 10
	MaxExpandedBytes = 1 << 20
)

// LabelPrefix starts the labels by which an agent finds its own containers.
const LabelPrefix = "candor."

// Options is what the flags ask for.
type Options struct {
	Config container.Config
	Host   container.HostConfig // a NetworkMode means that a network flag was given

	Name     string
	Pull     PullPolicy
	Platform *ocispec.Platform
	GPUs     *GPUs
	Detach   bool // see CheckDetach
	// Notes tell the user of what is allowed but may surprise: an unset variable.
	Notes []string

	ports int // published or exposed so far
}

// CheckDetach refuses --detach unless the runnable is a background one, where the flag asks for what happens anyway.
func (o *Options) CheckDetach(isBackground bool) error {
	if o.Detach && !isBackground {
		return &Error{Flag: "--detach", Reason: "not supported: set background on the runnable instead"}
	}
	return nil
}

// PullPolicy is when an image is pulled. With the zero value, each job asks the registry,
// and takes the node's copy if that fails.
type PullPolicy string

// The values of --pull.
const (
	PullMissing PullPolicy = "missing"
	PullAlways  PullPolicy = "always"
	PullNever   PullPolicy = "never"
)

// GPUs chooses among the task's own GPUs. With neither a count nor devices it
// means all of them.
type GPUs struct {
	Count        int
	Devices      []string // positions among the task's GPUs, or their ids
	Capabilities []string
}

// Error is one mistake in the options.
type Error struct {
	Flag   string // as in "--detach"; empty if no one flag is to blame
	Reason string
}

func (e *Error) Error() string {
	if e.Flag == "" {
		return e.Reason
	}
	return e.Flag + ": " + e.Reason
}

// Parse checks options before the task's variables are known. A value that
// refers to a variable is left out of the result, for Expand to check. The
// error joins an *Error for each mistake.
func Parse(options string) (*Options, error) {
	return read(options, func(string) (string, bool) { return unknown, true })
}

// Expand reads options for a task whose variables are env, as NAME=VALUE.
func Expand(options string, env []string) (*Options, error) {
	values := make(map[string]string, len(env))
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return read(options, func(name string) (string, bool) {
		value, ok := values[name]
		return value, ok
	})
}

// unknown stands for a variable's value at submission. Options cannot hold it.
const unknown = "\x00"

func read(options string, lookup func(string) (string, bool)) (*Options, error) {
	vars := &variables{lookup: lookup, named: map[string]bool{}, used: map[string]string{}}
	words, err := split(options, vars)
	if err != nil {
		return nil, &Error{Reason: err.Error()}
	}

	o := &Options{}
	var mistakes []error
	refuse := func(flag, reason string) {
		mistakes = append(mistakes, &Error{Flag: flag, Reason: vars.conceal(reason)})
	}
	set, setters := flagSet(o)
	err = set.ParseAll(words, func(flag *pflag.Flag, value string) error {
		name := "--" + flag.Name
		if reason, ok := refused[flag.Name]; ok {
			refuse(name, "not supported: "+reason)
		} else if !strings.Contains(value, unknown) {
			if err := setters[flag.Name](value); err != nil {
				refuse(name, err.Error())
			}
		}
		return nil
	})
	var absent *pflag.NotExistError
	switch {
	case errors.As(err, &absent) && absent.GetSpecifiedShortnames() != "":
		refuse("-"+absent.GetSpecifiedName(), "not a flag of docker run that Candor knows")
	case errors.As(err, &absent):
		if name := absent.GetSpecifiedName(); !strings.Contains(name, unknown) {
			refuse(vars.conceal("--"+name), "not a flag of docker run that Candor knows")
		}
	case err != nil:
		refuse("", err.Error())
	}
	for _, word := range set.Args() {
		if strings.Contains(word, unknown) {
			break // It may become a flag that takes the next word.
		}
		refuse("", fmt.Sprintf("%q is not a flag or a flag's value; quote a value that has spaces, and put the image in imageUri and its arguments in commands", word))
	}
	o.Config.Env = vars.passThrough(o.Config.Env)
	if vars.bytes > MaxExpandedBytes {
		return nil, &Error{Reason: fmt.Sprintf("with their variables filled in, the options pass the limit of %d bytes", MaxExpandedBytes)}
	}
	if len(mistakes) > 0 {
		return nil, errors.Join(mistakes...)
	}
	o.Notes = vars.notes()
	return o, nil
}

// flagSet declares every flag to pflag, which then knows which take a value.
func flagSet(o *Options) (*pflag.FlagSet, map[string]setter) {
	set := pflag.NewFlagSet("options", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	declare := func(name string, isSwitch bool) {
		set.StringP(name, shorthands[name], "", "")
		if isSwitch {
			set.Lookup(name).NoOptDefVal = "true"
		}
	}
	setters := valueFlags(o)
	for _, name := range ignored {
		setters[name] = one(new(string), text)
	}
	for name := range setters {
		declare(name, false)
	}
	for name, target := range switchFlags(o) {
		declare(name, true)
		setters[name] = target
	}
	for name := range refused {
		declare(name, name == "help" || name == "use-api-socket")
	}
	return set, setters
}
