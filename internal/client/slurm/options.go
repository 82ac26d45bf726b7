package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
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
	refused map[string]string // those with which a job would run wrongly, as "long" or "long=value", each with the reason
	misuse  exit              // the exit code for a bad option
}

func (s *session) options() *options {
	o := &options{
		FlagSet: pflag.NewFlagSet(s.name, pflag.ContinueOnError), session: s, misuse: 1,
		aliases: map[string]string{}, inert: map[string]string{}, refused: map[string]string{},
	}
	o.SortFlags = false
	o.Usage = func() {}
	o.SetOutput(io.Discard)
	return o
}

// ignore accepts options that have no effect, and warns of them.
func (o *options) ignore(why string, spellings string) {
	for _, name := range o.accept("has no effect: "+why, spellings) {
		o.inert[name] = why
	}
}

// refuse reads options that cannot be applied, so that parse can name all of them at once.
func (o *options) refuse(why string, spellings string) {
	for _, name := range o.accept("is refused: "+why, spellings) {
		o.refused[name] = why
	}
}

// accept defines options that no variable holds, and returns their names. Each is spelt "long" or
// "long/s", with "=" at its end if it takes a value, or with "[=]" if it may.
func (o *options) accept(usage string, spellings string) (names []string) {
	for spelling := range strings.FieldsSeq(spellings) {
		name, short, _ := strings.Cut(strings.TrimRight(spelling, "[=]"), "/")
		names = append(names, name)
		switch {
		case strings.HasSuffix(spelling, "[=]"):
			o.StringP(name, short, "", usage)
			o.Lookup(name).NoOptDefVal = "yes"
		case strings.HasSuffix(spelling, "="):
			o.StringP(name, short, "", usage)
		default:
			o.BoolP(name, short, false, usage)
		}
	}
	return names
}

// text is the value of an option.
func (o *options) text(name string) string { return o.Lookup(name).Value.String() }

// refusal complains of each refused option that has been given.
func (o *options) refusal() (err error) {
	o.Visit(func(flag *pflag.Flag) {
		for _, given := range []string{flag.Name, flag.Name + "=" + strings.ToLower(flag.Value.String())} {
			if why := o.refused[given]; why != "" {
				o.session.complain("Candor does not support the option --%s: %s", given, why)
				err = o.misuse
			}
		}
	})
	return err
}

const oneCluster = "there is one cluster and no federation"

// fromEnvironment sets options from variables, given as "NAME=option ...".
func (o *options) fromEnvironment(pairs string) error {
	for pair := range strings.FieldsSeq(pairs) {
		variable, name, _ := strings.Cut(pair, "=")
		value, set := os.LookupEnv(variable)
		flag := o.Lookup(name)
		switch {
		case !set:
			continue
		case flag.NoOptDefVal != "" && isYes(value):
			value = flag.NoOptDefVal
		case value == "" || flag.Value.Type() == "bool":
			continue
		}
		if err := o.Set(name, value); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

// isYes reports whether a variable turns on an option that needs no value.
func isYes(value string) bool {
	number, err := strconv.Atoi(value)
	return value == "" || strings.EqualFold(value, "yes") || strings.EqualFold(value, "true") || err == nil && number != 0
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
	if err := o.refusal(); err != nil {
		return err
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

// meanings lists the options among the given names that a long name may stand for.
func (o *options) meanings(names []string, given string) []string {
	if name := cmp.Or(o.aliases[given], given); slices.Contains(names, name) {
		return []string{name}
	}
	var found []string
	for _, name := range slices.AppendSeq(slices.Clone(names), maps.Keys(o.aliases)) {
		if strings.HasPrefix(name, given) {
			found = append(found, cmp.Or(o.aliases[name], name))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// parseAmong reads arguments, in which the given names of options may be abbreviated.
func (o *options) parseAmong(names, args []string) error {
	o.SetNormalizeFunc(func(_ *pflag.FlagSet, given string) pflag.NormalizedName {
		if meanings := o.meanings(names, given); len(meanings) == 1 {
			given = meanings[0]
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
	case unknown.GetSpecifiedShortnames() != "":
		s.say("%s: invalid option -- '%s'", s.name, unknown.GetSpecifiedName())
	case len(o.meanings(names, unknown.GetSpecifiedName())) > 1:
		meanings := o.meanings(names, unknown.GetSpecifiedName())
		s.say("%s: option '%s' is ambiguous; possibilities: '--%s'", s.name, dashed(unknown), strings.Join(meanings, "' '--"))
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

// respell lets "-j5" give an optional value, which getopt does and pflag does not.
func (o *options) respell(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		name, _, hasValue := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		switch {
		case !strings.HasPrefix(arg, "-") && o.session.operands != "":
			return args // What follows may be a script's own arguments.
		case strings.HasPrefix(arg, "--"):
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
