package sandbox

import (
	"os"
	"slices"
	"time"
)

// Making and removing a sandbox costs more than running a short task. So one in which its job has
// left nothing becomes a spare, and serves the next job of the same owner that needs the same view.

// maxSpareAge is how long after its making a sandbox may go to another job. It shows the
// node's accounts and links as they were then.
const maxSpareAge = time.Second

// Copy starts a thread in a copy of the sandbox, for a task's own mounts.
func (s *Sandbox) Copy() (*Thread, error) {
	s.wasCopied.Store(true)
	return s.Thread.Copy()
}

// isAsNew reports whether another job could not tell the sandbox from a new one. No task may be using it.
func (s *Sandbox) isAsNew() bool {
	// The mount points of a task's volumes may have been made anywhere.
	if s.wasCopied.Load() || time.Since(s.builtAt) >= maxSpareAge {
		return false
	}
	if slices.ContainsFunc(s.layers, layer.showsNodesFile) {
		return false
	}
	// The entries that /tmp began with are root's, so the job can only have added to them.
	if !hasAtMost(s.TmpDir(), s.tmpEntries) {
		return false
	}
	return s.shmDir == "" || hasAtMost(s.shmDir, 0)
}

// showsNodesFile reports whether the layer holds on to a file that a user may replace between two jobs.
func (l layer) showsNodesFile() bool { return l.kind == bindIfThere && !within("/proc", l.path) }

// hasAtMost reports whether a folder is known to have no more entries than this.
func hasAtMost(dir string, entries int) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(entries + 1) // An empty folder gives io.EOF.
	return len(names) <= entries
}

// takeSpare returns a spare with this view, or nil. mounts is what the node has now. The caller holds p.mu.
func (p *Pool) takeSpare(view string, mounts *nodeMounts) *Sandbox {
	for _, s := range slices.Backward(p.idle) {
		isSpare := p.boxes[s.key] != s
		isCurrent := s.mounts == mounts && time.Since(s.builtAt) < maxSpareAge
		if isSpare && isCurrent && s.view == view {
			p.leaveIdle(s)
			return s
		}
	}
	return nil
}
