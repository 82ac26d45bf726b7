package procs

import (
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
)

// blockInheritance keeps tasks from inheriting what the supervisor itself inherited when it was
// started: open files, and signals that nohup or a shell's & had set to be ignored.
var blockInheritance = sync.OnceFunc(func() {
	files, _ := os.ReadDir("/proc/self/fd")
	for _, file := range files {
		if fd, _ := strconv.Atoi(file.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	// An ignored signal stays ignored across an exec, but a caught one is reset. So the
	// supervisor catches these signals, into a channel that nobody reads.
	discarded := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(discarded, s)
		}
	}
})
