package view

import (
	"fmt"

	"github.com/candor-batch/candor/openapi/client"
)

// allowance is what each task of a job has of one resource.
type allowance struct {
	amount    string // "" if the job has none to speak of
	isDefault bool
}

func cpuAllowance(milli int64, defaults client.Defaults) allowance {
	return allowance{amount: cpus(milli), isDefault: defaults.CPU}
}

func memoryAllowance(mib int64, defaults client.Defaults) allowance {
	if defaults.Memory && mib <= 1 { // This is what sbatch reserves without --mem.
		return allowance{}
	}
	return allowance{amount: memory(mib), isDefault: defaults.Memory}
}

// clause says where the amount comes from, in a sentence.
func (a allowance) clause() string {
	switch {
	case a.amount == "":
		return "no amount was named"
	case a.isDefault:
		return "the default of " + a.amount
	}
	return "asked for " + a.amount
}

// suffixes returns what follows the use in a table's header, and in each of its cells.
func (a allowance) suffixes() (header, cell string) {
	switch {
	case a.amount == "":
		return "", ""
	case a.isDefault:
		return "/DEFAULT", "/" + a.amount
	}
	return "/ASKED", "/" + a.amount
}

// busyCores returns an attempt's CPU time over the time in which it used that, or 0 if that is not known.
func busyCores(a client.Attempt) float64 {
	wallTime := duration(a.Usage.Elapsed)
	if wallTime == 0 && !a.StartTime.IsZero() {
		wallTime = a.EndTime.Sub(a.StartTime)
	}
	if wallTime <= 0 {
		return 0
	}
	return duration(a.Usage.CPUTime).Seconds() / wallTime.Seconds()
}

func coresText(cores float64) string {
	if cores == 0 {
		return none
	}
	return fmt.Sprintf("%.2f", cores)
}

func peakText(bytes int64) string {
	if bytes == 0 {
		return none
	}
	return size(bytes)
}
