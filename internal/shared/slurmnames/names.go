// Package slurmnames lists Slurm's commands that the program answers to. It is internal to Candor.
package slurmnames

// All are in the order of the help.
var All = []string{"squeue", "sinfo", "scontrol", "sacct", "sbatch", "srun", "scancel", "sh5util"}
