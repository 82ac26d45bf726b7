package supervisor

import (
	"fmt"
	"sync"

	"github.com/candor-batch/candor/internal/agent/runner"
)

// maxReservedFiles is the most descriptors that a supervisor keeps for itself: for launches
// that are under way, and for the cgroups, sandboxes and spool files that it keeps ready.
const maxReservedFiles = 2048

// fileLimit keeps a node from running more tasks than it has file descriptors for. The server
// knows how many plain scripts that is. This limit is met first if tasks need more than those do.
type fileLimit struct {
	total    int
	forTasks int
	// setFault is called with the reason when the node stops taking tasks, and with "" when it takes them again.
	setFault func(string)

	mu      sync.Mutex
	running int
	used    int
	isFull  bool
}

func newFileLimit(total int, setFault func(string)) *fileLimit {
	return &fileLimit{total: total, forTasks: total - min(total/2, maxReservedFiles), setFault: setFault}
}

// maxTasks is how many plain scripts can run at once.
func (l *fileLimit) maxTasks() int { return max(1, l.forTasks/runner.FilesPerScript) }

// tryAcquire counts one more running task. It returns false if there is no room for its files.
func (l *fileLimit) tryAcquire(files int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == 0 || l.used+files <= l.forTasks {
		l.running++
		l.used += files
		return true
	}
	if !l.isFull {
		l.isFull = true
		l.setFault(fmt.Sprintf("its agent's limit of %d open files is enough for %d tasks like those that it runs; raise LimitNOFILE or ulimit -n to run more", l.total, l.running))
	}
	return false
}

// release undoes a tryAcquire that succeeded.
func (l *fileLimit) release(files int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	l.used -= files
	// The node waits until a quarter of its room is free. The server sends as many tasks
	// as fit the CPUs, so reopening for each task that ends would waste many attempts.
	if l.isFull && l.used <= l.forTasks*3/4 {
		l.isFull = false
		l.setFault("")
	}
}
