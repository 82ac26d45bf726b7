package slurm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/shared/version"
)

// options reads a command's options as getopt_long would, so a long one may be abbreviated.
type options struct {
	*pflag.FlagSet
	session *session
	aliases map[string]string // from an option's second long name to its first
	inert   map[string]string // the options that have no effect here, each with the reason
	misuse  exit              // the exit code for a bad option
	// unsupported are Slurm's options that are refused by name, as "long" or "long/s".
	unsupported string
}

func (s *session) options() *options {
	o := &options{FlagSet: pflag.NewFlagSet(s.name, pflag.ContinueOnError), session: s, aliases: map[string]string{}, inert: map[string]string{}, misuse: 1}
	o.SortFlags = false
	o.Usage = func() {}
	o.SetOutput(io.Discard)
	return o
}

// ignore accepts options that have no effect, and warns of them. Each is spelt "long" or
// "long/s", with "=" at its end if it takes a value.
func (o *options) ignore(why string, spellings string) {
	for spelling := range strings.FieldsSeq(spellings) {
		name, short, _ := strings.Cut(strings.TrimSuffix(spelling, "="), "/")
		o.inert[name] = why
		if strings.HasSuffix(spelling, "=") {
			o.StringP(name, short, "", "has no effect: "+why)
		} else {
			o.BoolP(name, short, false, "has no effect: "+why)
		}
	}
}

const oneCluster = "there is one cluster and no federation"

// fromEnvironment sets options from variables, given as "NAME=option ...".
func (o *options) fromEnvironment(pairs string) error {
	for pair := range strings.FieldsSeq(pairs) {
		variable, name, _ := strings.Cut(pair, "=")
		value, set := os.LookupEnv(variable)
		if o.Lookup(name).Value.Type() == "bool" {
			value = "true"
		}
		if set && value != "" {
			if err := o.Set(name, value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	return nil
}

// parse reads the command line.
func (o *options) parse(args []string) error {
	s := o.session
	short := "h"
	if o.ShorthandLookup(short) != nil { // In this command, -h means "no header".
		short = ""
	}
	help := o.BoolP("help", short, false, "show this")
	usage := o.Bool("usage", false, "show this")
	showVersion := o.BoolP("version", "V", false, "show the version")
	own := o.names()
	s.host.AddFlags(o.FlagSet)
	if err := o.parseAmong(own, args); err != nil {
		return err
	}
	switch {
	case *help || *usage:
		fmt.Fprintf(s.out, "%s.\n\nUsage: %s [OPTION...]%s\n\n%s", s.summary, s.name, s.operands, o.FlagUsages())
		return exit(0)
	case *showVersion:
		s.print("slurm %s (candor %s)", slurmRelease, version.String())
		return exit(0)
	}
	o.Visit(func(flag *pflag.Flag) {
		if why := o.inert[flag.Name]; why != "" {
			s.warn("--%s has no effect: %s", flag.Name, why)
		}
	})
	return nil
}

// slurmRelease is the release of Slurm whose behaviour is matched.
const slurmRelease = "22.05.8"

func (o *options) names() (all []string) {
	o.VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
	return all
}

// parseAmong reads arguments, in which the given names of options may be abbreviated.
func (o *options) parseAmong(names, args []string) error {
	o.SetNormalizeFunc(func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.HasPrefix(name, given) })
		if len(matches) == 1 && !o.isUnsupported(given) {
			given = matches[0]
		}
		return pflag.NormalizedName(given)
	})
	err := o.Parse(o.respell(args))
	if err == nil {
		return nil
	}
	s := o.session
	switch unknown, isUnknown := errors.AsType[*pflag.NotExistError](err); {
	case !isUnknown:
		s.complain("%v", err)
		return o.misuse
	case o.isUnsupported(unknown.GetSpecifiedName()):
		s.complain("Candor does not support the option %s", dashed(unknown))
	case unknown.GetSpecifiedShortnames() != "":
		s.say("%s: invalid option -- '%s'", s.name, unknown.GetSpecifiedName())
	default:
		s.say("%s: unrecognized option '%s'", s.name, dashed(unknown))
	}
	s.say(`Try "%s --help" for more information`, s.name)
	return o.misuse
}

func dashed(unknown *pflag.NotExistError) string {
	if unknown.GetSpecifiedShortnames() != "" {
		return "-" + unknown.GetSpecifiedName()
	}
	return "--" + unknown.GetSpecifiedName()
}

func (o *options) isUnsupported(name string) bool {
	return slices.Contains(strings.FieldsFunc(o.unsupported, func(r rune) bool { return r == '/' || r <= ' ' }), name)
}

// respell does two things of getopt's that pflag does not: "-j5" gives an optional value,
// and an option may have two long names.
func (o *options) respell(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		switch {
		case !strings.HasPrefix(arg, "-") && o.session.operands != "":
			return args // What follows may be a script's own arguments.
		case strings.HasPrefix(arg, "--"):
			if alias := o.aliases[name]; alias != "" {
				args[i] = "--" + alias + strings.TrimPrefix(arg, "--"+name)
				name = alias
			}
			if flag := o.Lookup(name); flag != nil && flag.NoOptDefVal == "" && !hasValue {
				i++ // The next argument is its value.
			}
		case strings.HasPrefix(arg, "-"):
			respelt, valueFollows := o.respellLetters(arg)
			args[i] = respelt
			if valueFollows {
				i++
			}
		}
	}
	return args
}

// respellLetters puts = before the value in a group of short options, so that -j5 becomes -j=5.
// It reports whether the value is in the next argument instead.
func (o *options) respellLetters(arg string) (respelt string, valueFollows bool) {
	for at := 1; at < len(arg) && arg[at] < utf8.RuneSelf; at++ {
		flag := o.ShorthandLookup(arg[at : at+1])
		takesValue := flag != nil && flag.Value.Type() != "bool" && flag.Value.Type() != "count"
		if !takesValue {
			continue
		}
		rest := arg[at+1:]
		if rest == "" {
			return arg, flag.NoOptDefVal == ""
		}
		return arg[:at+1] + "=" + strings.TrimPrefix(rest, "="), false
	}
	return arg, false
}
