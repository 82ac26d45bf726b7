package container

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/agent/guest"
	"github.com/candor-batch/candor/internal/agent/procs"
)

// An engine has no call that signals or ends a guest, and lets it run on when its client has gone. So the
// agent finds the guest's processes itself. If it may not, a shell within the container does that.

// Signal sends a signal to the guest and its descendants.
func (g *Guest) Signal(signal syscall.Signal) {
	leader := g.awaitStart()
	if !g.container.isWithinReach() {
		g.runWithin(fmt.Sprint("send ", int(signal)))
		return
	}
	for _, pid := range g.family(leader) {
		_ = unix.Kill(pid, signal) // It may have just exited.
	}
}

// dismiss ends what is left of the guest. The end of the container takes whatever survives.
func (g *Guest) dismiss() {
	leader := g.awaitStart()
	if !g.container.isWithinReach() {
		// Some shells lack the fractions of sleep, so the grace is checked only at its end.
		g.runWithin(fmt.Sprintf("send 1 || exit; send 15; sleep %.0f; send 9 && send 9", guest.GracePeriod.Seconds()))
		return
	}
	grace, release := context.WithTimeout(context.Background(), guest.GracePeriod)
	defer release()
	_ = procs.HangUp(func() []int { return g.family(leader) }, grace.Done())
}

// awaitStart returns the id of the guest's first process, or 0 if the engine does not tell it.
func (g *Guest) awaitStart() int {
	deadline := time.Now().Add(guestTimeout)
	for {
		state, err := g.inspect(connectTimeout)
		// Podman answers an attach only after the start, and forgets the id at the exit.
		isSettled := state.PID != 0 || state.ExitCode != 0 || g.container.task.engine.isPodman
		if err != nil || isSettled || time.Now().After(deadline) {
			return state.PID
		}
		time.Sleep(guestPollInterval)
	}
}

// isWithinReach reports whether the agent can see and signal all of the container's processes.
func (c *Container) isWithinReach() bool { return c.PID != 0 && os.Geteuid() == 0 }

// family lists the container's living processes that are in the guest's session or have its tag.
func (g *Guest) family(leader int) (pids []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if cgroupOf(process.PID, g.container.id) == "" {
			continue
		}
		stat, err := process.Stat()
		if err != nil || stat.State == "Z" && stat.NumThreads <= 1 {
			continue
		}
		env, _ := process.Environ()
		isInSession := leader != 0 && stat.Session == leader
		if isInSession || slices.Contains(env, g.tag) {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// sendFunction defines `send SIGNAL`, which reaches the processes that have the tag $1, and fails if there are none.
// It needs no other program, because a shell's read skips the NUL bytes between variables.
const sendFunction = `tag=$1
has_tag() {
	while read -r line || [ -n "$line" ]; do
		case $line in *"$tag"*) return 0; esac
	done
	return 1
}
send() {
	found=false
	for dir in /proc/[0-9]*; do
		if has_tag <"$dir/environ"; then
			kill "-$1" "${dir#/proc/}" && found=true
		fi
	done
	$found
}
`

// runWithin runs a script that may call send, and returns its output. Nothing can be done if that fails, as in an image without a shell.
func (g *Guest) runWithin(script string) string {
	ctx, cancel := context.WithTimeout(context.Background(), guest.GracePeriod+guestTimeout)
	defer cancel()
	options := client.ExecCreateOptions{Cmd: []string{"/bin/sh", "-c", sendFunction + script, "sh", g.tag}, AttachStdout: true}
	created, err := g.api().ExecCreate(ctx, g.container.id, options)
	if err != nil {
		return ""
	}
	attached, err := g.api().ExecAttach(ctx, created.ID, client.ExecAttachOptions{})
	if err != nil {
		return ""
	}
	context.AfterFunc(ctx, attached.Close)
	const maxBytes = 4 << 10
	var output strings.Builder
	_, _ = stdcopy.StdCopy(&output, io.Discard, io.LimitReader(attached.Reader, maxBytes))
	return output.String()
}
