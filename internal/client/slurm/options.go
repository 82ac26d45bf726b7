package slurm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/candor-batch/candor/internal/shared/version"
)

// options are a command's, read as getopt_long would: a long one may be abbreviated.
type options struct {
	*pflag.FlagSet
	session *session
	aliases map[string]string
	inert   map[string]string // why each has no meaning here
	misuse  exit
	// unsupported are Slurm's options that are refused by name, as "long" or "long/s".
	unsupported string
}

func (s *session) options() *options {
	o := &options{FlagSet: pflag.NewFlagSet(s.name, pflag.ContinueOnError), session: s, aliases: map[string]string{}, inert: map[string]string{}, misuse: 1}
	o.SortFlags, o.Usage = false, func() {}
	o.SetOutput(io.Discard)
	return o
}

// ignore accepts options, with a warning, that are spelt "long", "long/s" or, with a value, "long/s=".
func (o *options) ignore(why string, spellings string) {
	for spelling := range strings.FieldsSeq(spellings) {
		name, short, _ := strings.Cut(strings.TrimSuffix(spelling, "="), "/")
		if o.inert[name] = why; strings.HasSuffix(spelling, "=") {
			o.StringP(name, short, "", "has no effect: "+why)
		} else {
			o.BoolP(name, short, false, "has no effect: "+why)
		}
	}
}

const oneCluster = "there is one cluster and no federation"

// list is an option whose values have commas between them. The last use counts.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }
func (l *list) Type() string   { return "list" }

func (l *list) Set(text string) error {
	*l = splitList(text)
	return nil
}

// has is true for an empty list, which filters nothing.
func (l list) has(value string) bool { return len(l) == 0 || slices.Contains(l, value) }

// splitList leaves the commas within brackets alone.
func splitList(text string) []string {
	depth := 0
	return strings.FieldsFunc(text, func(r rune) bool {
		depth += strings.Count(string(r), "[") - strings.Count(string(r), "]")
		return depth == 0 && (r == ',' || r == ' ')
	})
}

// decimal is a whole number in which a leading zero means nothing.
type decimal int

func (d *decimal) String() string { return strconv.Itoa(int(*d)) }
func (d *decimal) Type() string   { return "number" }

func (d *decimal) Set(text string) error {
	n, err := strconv.Atoi(text)
	if *d = decimal(n); err != nil {
		return errors.New("it is not a whole number")
	}
	return nil
}

// IntVarP hides pflag's, which reads 010 as 8.
func (o *options) IntVarP(into *int, name, short string, usual int, usage string) {
	*into = usual
	o.VarP((*decimal)(into), name, short, usage)
}

// splitExports leaves the commas within quotes alone, and the quotes too, as Slurm does.
func splitExports(text string) []string {
	var quote rune
	return strings.FieldsFunc(text, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return r == ',' && quote == 0
	})
}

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
	if o.ShorthandLookup(short) != nil { // it means "no header"
		short = ""
	}
	help, usage, showVersion := o.BoolP("help", short, false, "show this"), o.Bool("usage", false, "show this"), o.BoolP("version", "V", false, "show the version")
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

// slurmRelease is the one whose behaviour is matched.
const slurmRelease = "22.05.8"

func (o *options) names() (all []string) {
	o.VisitAll(func(flag *pflag.Flag) { all = append(all, flag.Name) })
	return all
}

// parseAmong lets the given names be abbreviated.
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
			return args // they may be a script's own
		case strings.HasPrefix(arg, "--"):
			if alias := o.aliases[name]; alias != "" {
				args[i], name = "--"+alias+arg[2+len(name):], alias
			}
			if flag := o.Lookup(name); flag != nil && flag.NoOptDefVal == "" && !hasValue {
				i++
			}
		case strings.HasPrefix(arg, "-"):
			i += o.respellLetters(&args[i])
		}
	}
	return args
}

// respellLetters returns 1 if the next argument is a value.
func (o *options) respellLetters(arg *string) int {
	for at := 1; at < len(*arg) && (*arg)[at] < 0x80; at++ {
		flag, rest := o.ShorthandLookup((*arg)[at:at+1]), (*arg)[at+1:]
		switch {
		case flag == nil || flag.Value.Type() == "bool" || flag.Value.Type() == "count":
			continue
		case rest == "" && flag.NoOptDefVal == "":
			return 1
		case rest != "" && rest[0] != '=':
			*arg = (*arg)[:at+1] + "=" + rest
		}
		break
	}
	return 0
}
