// Package tools runs other people's programs, unchanged, on Candor's Slurm commands, within
// scripts/with-tools. The tests tagged slow need the programs that are heavy to install.
package tools
