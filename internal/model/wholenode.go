package model

// TakesWholeNodes reports whether each task holds all the CPUs and devices of its node, so that
// PerTask is only the least that a node must have. Such a job's tasks launch further programs,
// which expect to find the whole machine.
func (d *Demand) TakesWholeNodes() bool { return d.Exclusive && d.JobToken && d.Pool == "" }
