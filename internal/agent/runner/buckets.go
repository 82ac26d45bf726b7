package runner

import "github.com/candor-batch/candor/internal/agent/volumes"

// openBuckets checks the node's map of buckets.
func (n *Node) openBuckets() (*volumes.Buckets, error) {
	return volumes.NewBuckets(n.Buckets)
}

// RunHelper does the work of one of the runner's helper processes and exits, if this process was started as one.
func RunHelper() {}
