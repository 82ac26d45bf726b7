package servermount

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/procs"
	"github.com/candor-batch/candor/internal/spec/mountopts"
)

// defaultFlags make the mount act like the bucket's folder. A job's own flags override them.
var defaultFlags = []string{
	"--implicit-dirs", "--rename-dir-limit=200000",
	"--file-mode=777", "--dir-mode=777", // A container may pick its own user. Only the task can reach the mount.
	"--metadata-cache-negative-ttl-secs=0",
	"--max-retry-attempts=30", // This outlasts a restart of the server, by some minutes.
	"--temp-dir=.",
}

// fixedFlags keep gcsfuse to the calls that the server answers, and away from Google's metadata server.
var fixedFlags = []string{
	"--foreground", "--log-severity=error", "--log-format=json",
	"--enable-hns=false", "--enable-atomic-rename-object=false", "--disable-autoconfig",
}

// Flags returns the flags for a mount, given the job's own, and those of the job's that it leaves out.
func Flags(own []mountopts.Flag) (flags, unapplied []string) {
	flags = slices.Clone(defaultFlags)
	// The newer flag would win over these, wherever it stands.
	setsTTL := func(f mountopts.Flag) bool { return f.Name == "stat-cache-ttl" || f.Name == "type-cache-ttl" }
	if !slices.ContainsFunc(own, setsTTL) {
		flags = append(flags, "--metadata-cache-ttl-secs=0")
	}
	for _, flag := range own {
		if flag.Effect() != mountopts.Redirects && flag.Effect() != mountopts.ForGoogle {
			flags = append(flags, flag.String())
		} else {
			unapplied = append(unapplied, flag.String())
		}
	}
	return append(flags, fixedFlags...), unapplied
}

const probeTimeout = 20 * time.Second

// Prober finds out whether the node's gcsfuse can mount the server's buckets. Calls must not overlap.
type Prober struct {
	program os.FileInfo // the one that was last tried
	result  error
}

// Probe says why a program cannot be used, or returns nil. It runs each file only once.
func (p *Prober) Probe(program string) error {
	if _, err := os.Stat("/dev/fuse"); err != nil {
		return errors.New("the node has no /dev/fuse")
	}
	info, err := os.Stat(program)
	if err != nil {
		return err
	}
	if p.program != nil && os.SameFile(info, p.program) && info.ModTime().Equal(p.program.ModTime()) {
		return p.result
	}
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	flags, _ := Flags(nil)
	cmd := exec.CommandContext(ctx, program, append(flags, "--version")...)
	err = procs.Unmarked(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s does not answer", program)
	}
	p.program = info
	p.result = nil
	if err != nil {
		p.result = fmt.Errorf("%s is too old or does not run (%w); install version 3 or later", program, err)
	}
	return p.result
}
