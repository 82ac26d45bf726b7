package cgroup

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// A group's memory cgroup tells the node's other supervisors of its task in extended attributes,
// which takes Linux 5.7. Without them each supervisor compares only its own tasks.
const (
	requestAttribute    = "user.candor.request"   // in bytes
	allowanceAttribute  = "user.candor.allowance" // in bytes
	shmAttribute        = "user.candor.shm"
	containersAttribute = "user.candor.containers" // their memory cgroups, one on each line
)

// publishLimits writes those attributes that differ from the previous task's.
func (g *Group) publishLimits(previous Limits) {
	if g.limits.MemoryRequest != previous.MemoryRequest {
		setAttribute(g.memory.Dir, requestAttribute, strconv.FormatInt(g.limits.MemoryRequest, 10))
	}
	if g.limits.MemoryAllowance != previous.MemoryAllowance {
		setAttribute(g.memory.Dir, allowanceAttribute, strconv.FormatInt(g.limits.MemoryAllowance, 10))
	}
	if g.limits.ShmDir != previous.ShmDir {
		setAttribute(g.memory.Dir, shmAttribute, g.limits.ShmDir)
	}
}

// publishedLimits is the reverse of publishLimits.
func publishedLimits(dir string) (limits Limits, found bool) {
	request, err := strconv.ParseInt(getAttribute(dir, requestAttribute), 10, 64)
	allowance, _ := strconv.ParseInt(getAttribute(dir, allowanceAttribute), 10, 64) // Most tasks have none.
	return Limits{MemoryRequest: request, MemoryAllowance: allowance, ShmDir: getAttribute(dir, shmAttribute)}, err == nil
}

func setAttribute(dir, name, value string) {
	if dir != "" {
		_ = unix.Setxattr(dir, name, []byte(value), 0)
	}
}

func getAttribute(dir, name string) string {
	size, err := unix.Getxattr(dir, name, nil)
	if err != nil {
		return ""
	}
	value := make([]byte, size)
	size, err = unix.Getxattr(dir, name, value)
	if err != nil {
		return ""
	}
	return string(value[:min(size, len(value))])
}
