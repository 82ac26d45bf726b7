package agent

import (
	"fmt"
	"sync"
)

// A task holds pipes, a handle of its process, a spool file and the files of its cgroup.
const (
	filesPerTask = 12
	filesOfAgent = 128
)

// taskLimit keeps a node from running more tasks than it has file descriptors for.
type taskLimit struct {
	fileLimit int
	maxTasks  int
	// setFault is called with the reason when the node stops taking tasks, and with "" when it takes them again.
	setFault func(string)

	mu      sync.Mutex
	running int
	isFull  bool
}

func newTaskLimit(fileLimit int, setFault func(string)) *taskLimit {
	maxTasks := max(1, (fileLimit-filesOfAgent)/filesPerTask)
	return &taskLimit{fileLimit: fileLimit, maxTasks: maxTasks, setFault: setFault}
}

// tryAcquire counts one more running task. It returns false if there is no room for it.
func (l *taskLimit) tryAcquire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running < l.maxTasks {
		l.running++
		return true
	}
	if !l.isFull {
		l.isFull = true
		l.setFault(fmt.Sprintf("its agent's limit of %d open files is enough for %d tasks at once; raise LimitNOFILE or ulimit -n to run more", l.fileLimit, l.maxTasks))
	}
	return false
}

// release undoes a tryAcquire that succeeded.
func (l *taskLimit) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	// The node waits until a quarter of its room is free. The server sends as many tasks
	// as fit the CPUs, so reopening for each task that ends would waste many attempts.
	if l.isFull && l.running <= l.maxTasks*3/4 {
		l.isFull = false
		l.setFault("")
	}
}
