package slurmspec

import (
	"strconv"
	"strings"
)

// Commands are those of Slurm's that the program answers to, in the order of the help.
var Commands = []string{"squeue", "sinfo", "scontrol", "sacct", "sacctmgr", "sreport", "sshare", "sbatch", "salloc", "srun", "sstat", "scancel", "sh5util"}

const (
	// ClusterName is what Slurm's commands call every installation.
	ClusterName = "candor"
	// BatchStep is the id of the step that is a job's script.
	BatchStep = "batch"
	// NoArrayIndex is what Slurm writes for %a outside an array.
	NoArrayIndex = "4294967294"
)

// Counts writes a number for each node as Slurm's variables do: 2,2,2,1 becomes 2(x3),1.
func Counts(numbers []int) string {
	var runs []string
	for len(numbers) > 0 {
		length := 1
		for length < len(numbers) && numbers[length] == numbers[0] {
			length++
		}
		run := strconv.Itoa(numbers[0])
		if length > 1 {
			run += "(x" + strconv.Itoa(length) + ")"
		}
		runs = append(runs, run)
		numbers = numbers[length:]
	}
	return strings.Join(runs, ",")
}
