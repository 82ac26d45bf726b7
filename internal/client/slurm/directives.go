package slurm

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// readDirectives reads the #SBATCH lines before the first command, and warns of those that Slurm would pass over.
// It goes on after a mistake, so that one try shows all that must change.
func (b *submission) readDirectives(o *options) error {
	var failure error
	commandsHaveBegun := false
	for i, line := range strings.Split(b.script, "\n") {
		number := i + 1
		trimmed := strings.TrimSpace(line)
		if trimmed != "" && trimmed[0] != '#' {
			commandsHaveBegun = true
		}
		rest, isDirective := strings.CutPrefix(line, "#SBATCH")
		looksLikeDirective := strings.HasPrefix(strings.ToUpper(trimmed), "#SBATCH")
		switch {
		case isDirective && commandsHaveBegun:
			b.warn("line %d is ignored, as in Slurm: #SBATCH comes after the first command", number)
		case isDirective:
			if err := applyDirective(o, rest); err != nil {
				if !isExit(err) {
					b.complain("%v", err)
				}
				b.complain("that is in line %d of the script", number)
				failure = exit(exitMisuse)
			}
		case looksLikeDirective && !commandsHaveBegun:
			b.warn("line %d is ignored, as in Slurm: #SBATCH must begin its line, in capitals", number)
		}
	}
	return failure
}

var foreignDirective = lazyregexp.New(`(?m)^#(PBS|BSUB)[ \t]+-`)

// warnOfForeignDirectives points out the lines of other schedulers, which Slurm would translate.
func (b *submission) warnOfForeignDirectives() {
	if found := foreignDirective.FindStringSubmatch(b.script); found != nil && !b.given.Changed("ignore-pbs") {
		b.warn("the #%s lines are ignored; write them as #SBATCH lines", found[1])
	}
}

func applyDirective(o *options, text string) error {
	words, err := splitDirective(text)
	if err != nil {
		return err
	}
	if err := o.parseAmong(o.names(), words); err != nil {
		return err
	}
	if strings.EqualFold(o.Arg(0), "hetjob") || strings.EqualFold(o.Arg(0), "packjob") {
		return errHeterogeneous
	}
	if o.NArg() > 0 {
		return fmt.Errorf("Invalid directive found in batch script: %s", o.Arg(0))
	}
	return nil
}

var (
	plainInDirective = lazyregexp.New(`[^ \t'"\\#]+`)
	backslashed      = lazyregexp.New(`\\(.)`)
)

// splitDirective splits what follows #SBATCH into words. Quotes, backslashes and a comment
// work much as in a shell. But nothing is expanded, and signs such as $, & and ( are plain
// text. So all else is percent-encoded while the shell's parser looks at the line.
func splitDirective(text string) ([]string, error) {
	encoded := plainInDirective.ReplaceAllStringFunc(strings.ReplaceAll(text, "\r", " "), url.QueryEscape)
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(encoded)) {
		if err != nil {
			return nil, errors.New("a quote is not closed")
		}
		decoded, err := url.QueryUnescape(unquote(word.Parts))
		if err != nil {
			return nil, err
		}
		words = append(words, decoded)
	}
	return words, nil
}

// unquote joins the parts of a word. Outside single quotes, a backslash escapes any character.
func unquote(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(backslashed.ReplaceAllString(part.Value, "$1"))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(unquote(part.Parts))
		}
	}
	return text.String()
}
