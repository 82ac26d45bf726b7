package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/candor-batch/candor/internal/client/jobflags"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
	"github.com/candor-batch/candor/internal/spec/syntax"
)

// fileOrCommand tells whether the arguments of run or submit name a job file or a command. With --image, they may name neither.
func fileOrCommand(cmd *cobra.Command, args []string, flags *jobflags.Flags) (path string, command []string, err error) {
	before := args
	if dashes := cmd.ArgsLenAtDash(); dashes >= 0 {
		before, command = args[:dashes], args[dashes:]
	}
	switch {
	case len(args) == 0 && !flags.HasImage():
		return "", nil, errors.New("FILE is missing, or else -- COMMAND")
	case len(before) == 0 && len(command) == 1 && !flags.HasImage() && (isJobFile(command[0]) || isNoProgram(command[0])):
		return command[0], nil, nil // Scripts put -- before a file whose name may begin with a hyphen.
	case len(before) == 0:
		return "", command, nil
	case len(args) == 1 && isUnsafeSegment(args[0]):
		return "", nil, fmt.Errorf("FILE cannot be %q", args[0])
	case len(args) == 1 && (!flags.HasImage() || isJobFile(args[0])):
		return args[0], nil, nil
	case len(command) > 0 && cmd.Flags().Changed("output"):
		return "", nil, fmt.Errorf("unexpected argument %q before --; a pattern needs quotes, as in --output 'results/*'", args[0])
	case len(command) > 0:
		return "", nil, fmt.Errorf("unexpected argument %q before --; give a job file, or else the whole command after --", args[0])
	case isJobFile(args[0]):
		return "", nil, fmt.Errorf("unexpected argument %q", args[1])
	}
	return "", nil, errors.New(dashesAdvice(cmd, shellescape.QuoteCommand(args)))
}

// explainForgottenDashes adds advice to the error for a flag that is probably the command's own.
func explainForgottenDashes(cmd *cobra.Command, err error) error {
	words := cmd.Flags().Args() // those that came before the flag
	if len(words) == 0 || isJobFile(words[0]) {
		return err
	}
	return fmt.Errorf("%w\n%s", err, dashesAdvice(cmd, shellescape.QuoteCommand(words)+" ..."))
}

func dashesAdvice(cmd *cobra.Command, command string) string {
	return fmt.Sprintf("to run a command, put -- before it: %s [flags] -- %s", cmd.CommandPath(), command)
}

func hasExtension(path string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))
}

func hasJobExtension(path string) bool { return hasExtension(path, ".json", ".jsonc", ".yaml", ".yml") }

// isJobFile reports whether a word stands for a job file rather than for a program. It reads nothing from a pipe.
func isJobFile(word string) bool {
	if word == "-" || hasJobExtension(word) {
		return true
	}
	info, err := os.Stat(word)
	if err != nil || info.IsDir() {
		return false
	}
	if !info.Mode().IsRegular() || word == "/dev/stdin" {
		return true
	}
	file, err := os.Open(word)
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	return err == nil && holdsJob(text)
}

// isNoProgram reports whether a word names a local file that cannot be run, such as a job file with a mistake.
// A plain word does not count, since a file named test or make says nothing about the program in the PATH.
func isNoProgram(word string) bool {
	info, err := os.Stat(word)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 == 0 && strings.ContainsAny(word, "./")
}

func holdsJob(text []byte) bool {
	document, err := syntax.Open(string(text), "")
	return err == nil && document.Find("taskGroups") != nil
}

// readJobFile is readFile with advice for those who have named a script or a program.
func (a *app) readJobFile(cmd *cobra.Command, path string) ([]byte, error) {
	text, err := a.readFile(path)
	switch {
	case err != nil && !isJobFile(path):
		return nil, Usagef("%w\n%s", err, dashesAdvice(cmd, shellescape.Quote(path)))
	case err != nil:
		return nil, err
	case bytes.HasPrefix(text, []byte("\x7fELF")):
		return nil, Usagef("%s is a program, not a job file\n%s", fileName(path), dashesAdvice(cmd, shellescape.Quote(path)))
	case !looksLikeScript(path, text) || holdsJob(text):
		return text, nil
	case path == "-":
		return nil, Usagef("standard input is a script, not a job file; submit it with: candor sbatch")
	}
	return nil, Usagef("%s is a script, not a job file.\nTo submit it with its #SBATCH lines: candor sbatch %s\nTo run it in a copy of this folder: %s --upload . -- %s",
		path, shellescape.Quote(path), cmd.CommandPath(), shellescape.QuoteCommand(scriptCommand(path)))
}

var sbatchLine = lazyregexp.New(`(?m)^#SBATCH\b`)

func looksLikeScript(path string, text []byte) bool {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.HasPrefix(text, []byte("#!")) || hasExtension(path, ".sh", ".bash", ".sbatch", ".slurm", ".py") {
		return true
	}
	return !hasJobExtension(path) && sbatchLine.Match(text)
}

// scriptCommand guesses how a script is run.
func scriptCommand(path string) []string {
	if hasExtension(path, ".py") {
		return []string{"python", path}
	}
	return []string{"bash", path}
}

var assignment = lazyregexp.New(`^[A-Za-z_]\w*=`)

// shellSyntaxNote says why a command that is written for a shell will not be found. It returns "" for any other.
func shellSyntaxNote(command []string) string {
	switch {
	case len(command) == 0:
		return ""
	case assignment.MatchString(command[0]):
		return "the command's first word is taken as a program's name; to set a variable, use --env NAME=VALUE"
	case len(command) == 1 && strings.ContainsAny(command[0], " \n"):
		return "the command is one word, which is taken as a program's name; to have a shell read it, write: -- sh -c " + shellescape.Quote(command[0])
	}
	return ""
}

// firstLocalFile returns the first word of a command that names a file within the current folder, or "" if none does.
func firstLocalFile(command []string) string {
	for i, word := range command {
		isFromPath := i == 0 && !strings.Contains(word, "/")
		if isFromPath || !filepath.IsLocal(word) {
			continue
		}
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
			return word
		}
	}
	return ""
}
