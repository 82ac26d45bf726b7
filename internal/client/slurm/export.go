package slurm

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// notPassedOn are Candor's own settings and credentials, and the variables that describe
// the job in which sbatch itself may be running.
var notPassedOn = regexp.MustCompile(`^(CANDOR_|BATCH_(JOB|TASK|NODE|MAIN_NODE|HOSTS)_|SLURMD_|` +
	`SLURM_(JOB|ARRAY_|STEP|NTASKS|NPROCS|CPUS_|MEM_|GPUS_|RESTART_|NODE|NNODES|TASKS_|SUBMIT_|PROCID|LOCALID|GTIDS)|` +
	`(CUDA|ASCEND_RT)_VISIBLE_DEVICES$)`)

// environment is the variables that --export passes on to the job.
func (b *submission) environment() map[string]string {
	_, _, token := b.host.Settings()
	wanted := splitExports(b.export)
	wantsAll := slices.ContainsFunc(wanted, func(word string) bool { return strings.EqualFold(word, "all") })
	variables := map[string]string{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		isWanted := wantsAll || slices.Contains(wanted, name)
		holdsToken := len(token) > 8 && strings.Contains(value, token) // A short one could match by chance.
		if !isWanted || holdsToken || notPassedOn.MatchString(name) {
			continue
		}
		if !utf8.ValidString(pair) || name == "" || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' }) {
			b.warn("the variable %s is not passed on: it is not UTF-8, or its name has a space", name)
			continue
		}
		variables[name] = value
	}
	for _, word := range wanted {
		if name, value, isPair := strings.Cut(word, "="); isPair {
			variables[name] = value
		}
	}
	return variables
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
