package slurm

import (
	"errors"
	"fmt"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// misuse is a mistake in an option's value.
type misuse struct{ error }

func invalid(option string) error { return misuse{fmt.Errorf("Invalid --%s specification", option)} }

// rejection is one of Slurm's reasons to turn a job down, with its cause in Candor's words.
type rejection struct {
	error
	cause string
}

func reject(reason error, format string, args ...any) error {
	return rejection{error: reason, cause: fmt.Sprintf(format, args...)}
}

var (
	errNotAvailable      = errors.New("Requested node configuration is not available")
	errTooManyProcessors = errors.New("More processors requested than permitted")
	errPartition         = errors.New("Invalid partition name specified")
	errNodeName          = errors.New("Invalid node name specified")
	errFeature           = errors.New("Invalid feature specification")
	errGres              = errors.New("Invalid generic resource (gres) specification")
)

var dependencyField = lazyregexp.New(`candor\.after[^:]*`)

var refusalHeadings = map[string]string{
	"sbatch": "Batch job submission failed",
	"salloc": "Job submit/allocate failed",
	"srun":   "Unable to allocate resources",
}

// explainRefusal words a failed submission as Slurm does.
func (b *submission) explainRefusal(err error) error {
	if err == nil || isExit(err) {
		return err
	}
	if _, misused := errors.AsType[misuse](err); misused {
		b.complain("%v", err)
		return exit(exitMisuse)
	}
	switch text := err.Error(); {
	case strings.Contains(text, "candor.queue"):
		err = b.unknownPartition(b.partitions.String())
	case strings.Contains(text, "candor.after"):
		// The user has written an option, and no file with fields and lines.
		b.complain("%s", dependencyField.ReplaceAllString(text, "--dependency"))
		err = errDependency
	}
	if b.testOnly {
		b.say("allocation failure: %v", err)
	} else {
		b.complain("%s: %v", refusalHeadings[b.session.name], err)
	}
	if r, hasCause := errors.AsType[rejection](err); hasCause {
		b.say("%s: %s", b.session.name, r.cause)
	}
	return exit(1)
}

func (b *submission) unknownPartition(name string) error {
	b.complain("invalid partition specified: %s", name)
	return errPartition
}

// conflict reports options that do not go together.
func (b *submission) conflict(text string) error {
	return b.fail("%s: fatal: %s", b.session.name, text)
}

// conflictOverGPUs does so in the form that Slurm has for GPUs.
func (b *submission) conflictOverGPUs(text string) error {
	b.complain("%s", text)
	b.complain("%v", errGres)
	return exit(1)
}
