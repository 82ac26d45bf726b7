package slurm

import (
	"maps"
	"strconv"
	"strings"

	"github.com/candor-batch/candor/internal/spec/lazyregexp"
)

// repeatedOptions are the options that a job finds in a variable as they were given.
var repeatedOptions = map[string]string{
	"acctg-freq":        "SLURM_ACCTG_FREQ",
	"cpus-per-gpu":      "SLURM_CPUS_PER_GPU",
	"dependency":        "SLURM_JOB_DEPENDENCY",
	"gpu-bind":          "SLURM_GPU_BIND",
	"gpu-freq":          "SLURM_GPU_FREQ",
	"gpus":              "SLURM_GPUS",
	"gpus-per-node":     "SLURM_GPUS_PER_NODE",
	"gpus-per-socket":   "SLURM_GPUS_PER_SOCKET",
	"gpus-per-task":     "SLURM_GPUS_PER_TASK",
	"hint":              "SLURM_HINT",
	"mem-bind":          "SLURM_MEM_BIND",
	"ntasks-per-core":   "SLURM_NTASKS_PER_CORE",
	"ntasks-per-gpu":    "SLURM_NTASKS_PER_GPU",
	"ntasks-per-socket": "SLURM_NTASKS_PER_SOCKET",
	"qos":               "SLURM_JOB_QOS",
	"threads-per-core":  "SLURM_THREADS_PER_CORE",
	"tres-per-task":     "SLURM_TRES_PER_TASK",
}

var distributionForm = lazyregexp.New(`^(?:(?:\*|block|cyclic)(?::(?:\*|block|f?cyclic)){0,2}(?:,(?:no)?pack)?|(?:no)?pack|plane(?:=(\d{1,5}))?)$`)

// optionVariables tell the script, and srun within it, which options the job has.
func (b *submission) optionVariables() (map[string]string, error) {
	v := map[string]string{}
	for option, variable := range repeatedOptions {
		if b.given.Changed(option) {
			v[variable] = b.given.text(option)
		}
	}
	if distribution := strings.ToLower(b.distribution); distribution != "" {
		parts := distributionForm.FindStringSubmatch(distribution)
		if parts == nil {
			return nil, invalid("distribution")
		}
		v["SLURM_DISTRIBUTION"], _, _ = strings.Cut(distribution, "=")
		v["SLURM_DIST_PLANESIZE"] = parts[1]
	}
	if !strings.EqualFold(b.export, "all") {
		v["SLURM_EXPORT_ENV"] = b.export
	}
	if v["SLURM_EXPORT_ENV"] != "" || b.given.Changed("get-user-env") {
		v["SLURM_GET_USER_ENV"] = "1"
	}
	if b.given.Changed("open-mode") {
		v["SLURM_OPEN_MODE"] = strings.ToLower(b.openMode[:1])
	}
	if b.size.overcommit {
		v["SLURM_OVERCOMMIT"] = "1"
	}
	if v["SLURM_HINT"] == "nomultithread" {
		v["SLURM_THREADS_PER_CORE"] = "1"
	}
	if v["SLURM_MEM_BIND"] != "" {
		v["SLURM_MEM_BIND_VERBOSE"] = "quiet"
	}
	if v["SLURM_GPUS_PER_TASK"] == "" && b.size.gpus().perTask > 0 { // It comes from --tres-per-task.
		v["SLURM_GPUS_PER_TASK"] = strconv.Itoa(b.size.gpus().perTask)
	}
	v["SLURM_PROFILE"] = capitalized(b.profile)
	v["SLURM_CPU_FREQ_REQ"] = capitalized(b.given.text("cpu-freq"))
	maps.DeleteFunc(v, func(_, value string) bool { return value == "" })
	return v, nil
}

var lowerCaseWord = lazyregexp.New(`[a-z]+`)

func capitalized(text string) string {
	return lowerCaseWord.ReplaceAllStringFunc(strings.ToLower(text), func(found string) string { return strings.ToUpper(found[:1]) + found[1:] })
}
