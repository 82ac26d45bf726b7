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

// places keeps a node from running more tasks than it has file descriptors for.
type places struct {
	fileLimit int
	limit     int
	// setFault is told why the node takes no more tasks, and then "" once it does again.
	setFault func(string)

	mu     sync.Mutex
	taken  int
	isFull bool
}

func newPlaces(fileLimit int, setFault func(string)) *places {
	return &places{fileLimit: fileLimit, limit: max(1, (fileLimit-filesOfAgent)/filesPerTask), setFault: setFault}
}

// take reports whether there was a place for one more task.
func (p *places) take() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken < p.limit {
		p.taken++
		return true
	}
	if !p.isFull {
		p.isFull = true
		p.setFault(fmt.Sprintf("its agent's limit of %d open files is enough for %d tasks at once; raise LimitNOFILE or ulimit -n to run more", p.fileLimit, p.limit))
	}
	return false
}

func (p *places) release() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.taken--
	// The server sends all that fits the CPUs, so asking for each free place would waste many attempts.
	if p.isFull && p.taken <= p.limit*3/4 {
		p.isFull = false
		p.setFault("")
	}
}
