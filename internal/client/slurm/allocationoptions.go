package slurm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// scriptOptions are those of sbatch's options that mean nothing without a script.
var scriptOptions = strings.Fields(`array wrap input output error open-mode export export-file parsable wait requeue no-requeue
	batch ignore-pbs propagate`)

// allocationOptions are sbatch's options that describe any job, without some more that the command defines itself or lacks.
func (b *submission) allocationOptions(without ...string) *options {
	all := b.options()
	o := b.session.options()
	o.misuse = exitMisuse
	o.SetInterspersed(false)
	o.inert = all.inert
	o.refused = all.refused
	o.aliases = all.aliases
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(scriptOptions, flag.Name) && !slices.Contains(without, flag.Name) {
			o.AddFlag(flag)
		}
	})
	b.given = o
	return o
}

// stepOnlyOptions are those that srun applies to its step, though a job has options of the same names.
var stepOnlyOptions = strings.Fields("chdir signal distribution gpu-bind no-kill quiet verbose")

// adoptOptions takes from srun's options those that describe a job.
func (b *submission) adoptOptions(given *options) (err error) {
	o := b.allocationOptions()
	given.Visit(func(flag *pflag.Flag) {
		own := o.Lookup(flag.Name)
		value := flag.Value.String()
		if own == nil || err != nil || slices.Contains(stepOnlyOptions, flag.Name) {
			return
		}
		if value == flag.NoOptDefVal && own.NoOptDefVal != "" {
			value = own.NoOptDefVal
		}
		if setErr := o.Set(flag.Name, value); setErr != nil {
			err = fmt.Errorf("Invalid --%s specification", flag.Name)
		}
		if why := o.inert[flag.Name]; why != "" && given.inert[flag.Name] == "" {
			b.warn("--%s has no effect: %s", flag.Name, why)
		}
		if why := o.refused[flag.Name]; why != "" {
			err = fmt.Errorf("Candor does not support the option --%s: %s", flag.Name, why)
		}
	})
	return err
}
