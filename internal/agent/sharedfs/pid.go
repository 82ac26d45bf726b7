package sharedfs

// HelperPID returns the process that holds the real files of all mounts open, or 0 if there is none.
func (m *Mounter) HelperPID() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.helper == nil || m.helper.hasExited() {
		return 0
	}
	return m.helper.process.Pid
}
