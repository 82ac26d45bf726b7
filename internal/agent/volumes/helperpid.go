package volumes

// HelperPID returns the process that opens the files of buckets on behalf of tasks, or 0 if there is none.
func (n *Node) HelperPID() int {
	if n.buckets.mounter == nil {
		return 0
	}
	return n.buckets.mounter.HelperPID()
}
