package cgroup

import (
	"sync"
	"sync/atomic"
)

// hugePageSize returns the bytes that the fault of a transparent huge page adds, or 0 if the kernel has none.
var hugePageSize = sync.OnceValue(func() int64 {
	return getNumber("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size", "")
})

// machineHugePages serves v1, which does not count the faults of huge pages for each cgroup.
var machineHugePages hugePageCount

// hugePageCount counts the bytes that the faults of huge pages have added on the whole machine.
type hugePageCount struct {
	first  sync.Once
	latest atomic.Int64
}

func (c *hugePageCount) current() int64 {
	bytes := numberIn(get("/proc", "vmstat"), "thp_fault_alloc ") * hugePageSize()
	c.latest.Store(bytes)
	return bytes
}

// earlier returns the count as it was last read, which costs nothing.
func (c *hugePageCount) earlier() int64 {
	c.first.Do(func() { c.current() })
	return c.latest.Load()
}
