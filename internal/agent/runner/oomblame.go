package runner

// oomKill is what is known of an attempt in which the kernel has killed a process for memory. Sizes are in bytes.
type oomKill struct {
	request int64 // 0 if the job named no amount
	limit   int64 // 0 if none is enforced
	peak    int64 // with the cache of files, so it is never below the real one; 0 if it is not known
	// peakIsSampled says that the real peak may have been higher.
	peakIsSampled bool
	// allWereWithin says that the node has just been short of memory with no task over its request.
	allWereWithin bool
}

// reachedLimit reports whether the attempt's own limit is the reason, and not the node's.
func (k oomKill) reachedLimit() bool {
	switch {
	case k.limit == 0:
		return false
	case k.peak > k.limit*9/10:
		return true
	}
	peakProvesNothing := k.peak == 0 || k.peakIsSampled
	return peakProvesNothing && !k.allWereWithin
}

// wasWithinRequest reports whether the attempt is known to have kept to its request.
// The peak includes file cache, so a higher one does not prove the opposite.
func (k oomKill) wasWithinRequest() bool {
	peakIsWithin := !k.peakIsSampled && 0 < k.peak && k.peak <= k.request
	return k.request > 0 && (peakIsWithin || k.allWereWithin)
}
