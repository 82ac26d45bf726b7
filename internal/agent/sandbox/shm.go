package sandbox

import (
	"fmt"
	"os"
	"slices"
)

// ShmDir returns a path by which root reaches the job's own /dev/shm from outside, or "" if it has none.
func (s *Sandbox) ShmDir() string { return s.shmDir }

// noteShmDir is called once the sandbox is built.
func (s *Sandbox) noteShmDir() {
	if !slices.Contains(s.layers, layer{path: s.pool.shm, kind: newShm}) {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.shmDir = fmt.Sprint("/proc/", os.Getpid(), "/task/", s.id, "/root", s.pool.shm)
}

// ShmDirs returns the ShmDir of each sandbox that has one and is not on its way out.
func (p *Pool) ShmDirs() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var dirs []string
	for _, s := range p.boxes {
		if s.shmDir != "" {
			dirs = append(dirs, s.shmDir)
		}
	}
	return dirs
}

// DiscardIdleIf is DiscardIdle for the sandboxes whose ShmDir shouldGo accepts. That must not use the Pool.
func (p *Pool) DiscardIdleIf(shouldGo func(shmDir string) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range slices.Clone(p.idle) {
		if s.shmDir != "" && shouldGo(s.shmDir) {
			p.discard(s)
		}
	}
}
