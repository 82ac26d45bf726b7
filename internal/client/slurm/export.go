package slurm

import (
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/candor-batch/candor/internal/client/connect"
	"github.com/candor-batch/candor/internal/shared/textfile"
	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// notPassedOn are Candor's own settings and credentials, and the variables that describe
// the job or the step in which sbatch itself may be running.
var notPassedOn = lazyregexp.New(`^(CANDOR_|BATCH_(JOB|TASK|NODE|MAIN_NODE|HOSTS)_|SLURMD_|PMI_(FD|PORT|ID|RANK|SIZE|JOBID)$|` +
	`SLURM_(JOB|ARRAY_|CLUSTER_NAME|PRIO_PROCESS|STEP|NTASKS|NPROCS|CPUS_|MEM_PER_|GPUS|RESTART_|NODE|NNODES|TASK|SUBMIT_|PROCID|LOCALID|GTIDS|TOPOLOGY_|LAUNCH_|SRUN_COMM_|TRES_PER_)|` +
	`(CUDA|ASCEND_RT)_VISIBLE_DEVICES$)`)

// setByOptions are variables that a user may set, but that within a job come from the options of its sbatch or srun.
var setByOptions = lazyregexp.New(`^(SRUN_(DEBUG|CPUS_PER_TASK)|SLURM_(ACCTG_FREQ|CPU_FREQ_REQ|DIST\w+|EXPORT_ENV|GET_USER_ENV|GPU_BIND|GPU_FREQ|HINT|LABELIO|` +
	`MEM_BIND\w*|OPEN_MODE|OVERCOMMIT|PROFILE|THREADS_PER_CORE|UMASK))$`)

// addEnvironment gives the job the variables that are passed on, and those that repeat its options.
func (b *submission) addEnvironment(d *draft) (err error) {
	if b.Allocation { // Each of its steps brings an environment of its own.
		d.variables, err = b.optionVariables()
		return err
	}
	pairs, err := b.exportedPairs()
	if err != nil {
		return err
	}
	_, _, token := b.host.Settings()
	isWithinJob := os.Getenv("SLURM_JOB_ID") != ""
	d.variables = map[string]string{"TMPDIR": "/tmp"}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		holdsToken := len(token) > 8 && strings.Contains(value, token) // A short one could match by chance.
		if holdsToken || notPassedOn.MatchString(name) || isWithinJob && setByOptions.MatchString(name) {
			continue
		}
		if !utf8.ValidString(pair) || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
			b.warn("the variable %s is not passed on: it is not UTF-8, or its name has a space", name)
			continue
		}
		d.variables[name] = value
	}
	b.dropLocalIdentity(d.variables)
	for _, word := range splitExports(b.export) {
		if name, value, isPair := strings.Cut(word, "="); isPair {
			d.variables[name] = value
		}
	}
	repeated, err := b.optionVariables()
	maps.Copy(d.variables, repeated)
	return err
}

// exportedPairs lists what --export picks of the environment, and what --export-file holds, as NAME=VALUE.
func (b *submission) exportedPairs() ([]string, error) {
	wanted := splitExports(b.export)
	if b.exportFile != "" && !b.given.Changed("export") {
		wanted = nil
	}
	wantsAll := slices.ContainsFunc(wanted, func(word string) bool { return strings.EqualFold(word, "all") })
	pairs := slices.DeleteFunc(connect.UsersEnviron(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return !wantsAll && !slices.Contains(wanted, name) && !strings.HasPrefix(name, "SLURM_")
	})
	if b.exportFile == "" {
		return pairs, nil
	}
	path := b.exportFile
	if descriptor, err := strconv.Atoi(path); err == nil && descriptor > 2 {
		path = "/dev/fd/" + path
	}
	content, err := textfile.ReadExactly(path)
	if err != nil {
		b.complain("Could not open user environment file %s", b.exportFile)
		return nil, b.fail("%s: %v", b.session.name, err)
	}
	for pair := range strings.SplitSeq(string(content), "\x00") {
		if strings.Contains(pair, "=") {
			pairs = append(pairs, pair)
		}
	}
	return pairs, nil
}

// splitExports splits the value of --export at the commas outside quotes. It keeps the quotes, as Slurm does.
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
