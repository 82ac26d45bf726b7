package slurm

import (
	"regexp"
	"strings"
	"testing"
)

// The headers are of the kinds that computing centres give their users to copy.
var headers = []struct{ kind, options, job, warnings string }{
	{"a serial job", `
		--job-name=serial_test    # shown by squeue
		--account=PHYS_2041
		--mail-type=END,FAIL
		--mail-user=ada@example.org
		--ntasks=1
		--mem=1gb
		--time=00:05:00
		--output=serial_%j.log`,
		"1x1 1G tasks=1 for=5m account=PHYS_2041", "mail-type mail-user"},
	{"threads", `
		-J "omp run"
		-N 1 -n 1 -c 16
		--mem-per-cpu=2000M
		--threads-per-core=1
		--hint=nomultithread
		-t 0-04:00`,
		"1x16 32000M tasks=1 for=240m", "hint"},
	{"MPI on whole nodes", `
		-A def-smith
		--nodes=4
		--tasks-per-node=32
		--ntasks-per-core=1
		--exclusive
		--mem=0
		--constraint="[icelake|milan]"
		--switches=1@01:00:00
		--time=1-12`,
		"4x32 128G tasks=128 exclusive if=[icelake|milan] for=2160m account=def-smith", "switches"},
	{"MPI with threads", `
		--ntasks=8
		--cpus-per-task=8
		--ntasks-per-node=4
		--ntasks-per-socket=2
		--distribution=cyclic:cyclic
		--mem-per-cpu=600mb
		--qos=normal
		--export=NONE
		--get-user-env`,
		"2x32 19200M tasks=8", "ntasks-per-socket qos get-user-env"},
	{"MPI anywhere", `
		-n 96
		--mem-per-cpu=3G
		-p cpu,all
		--no-requeue
		--wait-all-nodes=1`,
		"3x32 96G tasks=96 in=cpu,all once", ""},
	{"one GPU", `
		--partition gpu
		--gres gpu:a100:1
		--gres-flags=enforce-binding
		--cpus-per-gpu 6
		--mem-per-gpu 40G
		--account abc@a100`,
		"1x6 40G gpu:a100-80gb:1 in=gpu account=abc@a100", "gres-flags"},
	{"training on several nodes", `
		-p gpu
		-C a100
		-N 2
		--ntasks-per-node=4
		--gpus-per-task=1
		--gpu-bind=none
		-c 8
		--signal=SIGUSR1@90
		--requeue
		--open-mode=append
		-t 12:00:00`,
		"2x32 gpu:a100-80gb:4 tasks=8 in=gpu if=a100 for=720m USR1@90/STEPS retried", ""},
	{"a sweep", `
		--array=1-200%20
		--output=logs/%x_%A_%4a.out
		--error=logs/%x_%A_%4a.err
		--nice=1000
		--mem 500
		--time 30`,
		"200x1 500M atOnce=20 for=30m nice=1000", ""},
	{"an ensemble of MPI runs", `
		-a 0-4
		-N 2
		--ntasks-per-node 16
		--contiguous`,
		"10x16 tasks=32 gangs=2", "contiguous"},
	{"a checkpointing job", `
		--time=48:00:00
		--time-min=2:00:00
		--signal=B:USR1@300
		--comment="restarts itself"
		--kill-on-invalid-dep=yes`,
		"1x1 for=2880m USR1@300/SCRIPT", ""},
	{"licensed software with much memory", `
		--partition=bigmem
		--licenses=solver@server:8
		--mem=750G
		--tmp=100G
		--mincpus=8
		--propagate=STACK
		--clusters=main`,
		"1x8 750G in=bigmem", "licenses tmp propagate clusters"},
	{"a course", `
		--reservation=HPC_Course
		-A Training_2026
		--nodelist=c2
		--exclude=c1
		--deadline=now+3hours
		--chdir=.
		-t 10:00`,
		"1x1 with=c2 not=c1 reservation=HPC_Course for=10m deadline account=Training_2026", ""},
	{"a newer release", `
		-p gpu
		--ntasks=2
		--tres-per-task=cpu=4,gres/gpu:v100=1
		--prefer=v100
		--oom-kill-step=1
		--segment=2`,
		"1x8 gpu:v100:2 tasks=2 in=gpu", "prefer oom-kill-step segment"},
}

func TestTypicalHeadersAreAccepted(t *testing.T) {
	s := newSite(t)
	s.tokenProject = "lab"
	for _, h := range headers {
		printed := s.expect("#!/bin/bash -l"+strings.ReplaceAll(h.options, "\t\t", "#SBATCH ")+"\n\nsrun ./solve\n", "", h.job)
		got := regexp.MustCompile(`sbatch: Warning: --(\S+) has no effect: .*\n`).ReplaceAllString(printed, "$1 ")
		if want := strings.TrimSpace(h.warnings + " Submitted batch job 7"); !strings.HasPrefix(got, want) {
			t.Errorf("%s prints %q, want %q", h.kind, got, want)
		}
	}
}
