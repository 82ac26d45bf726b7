package supervisor

import (
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/agent/tasklog"
)

// A node drains itself after several launches in a row have failed through its own fault.
// Only another launch can show that the fault is gone, so the node takes tasks again after
// a pause, which doubles each time.
const (
	maxFailedLaunches = 3
	firstDrain        = 10 * time.Second
	longestDrain      = 5 * time.Minute
)

// setFilesFault records that the node is out of file descriptors, or with "" that it no longer is.
func (s *status) setFilesFault(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filesFault = fault
	signal(s.changed)
}

// launched records the result of a launch: nil if it worked, or an error if the node
// itself made it fail. A failure that is the task's own fault is not passed here.
func (s *status) launched(err error) {
	if err == nil {
		s.failedLaunches.Store(0)
		s.launchedSinceDrain.Store(true)
		return
	}
	diskFault := s.node.DiskFault()
	s.mu.Lock()
	defer s.mu.Unlock()
	defer signal(s.recheck)
	if diskFault != "" {
		s.survey.diskFault = diskFault
		signal(s.changed)
		return
	}
	failures := s.failedLaunches.Add(1)
	if failures >= maxFailedLaunches && s.launchFault == "" {
		s.drainForAWhile(err)
	}
}

// drainForAWhile has the server send no tasks until a pause is over. The caller holds s.mu.
func (s *status) drainForAWhile(cause error) {
	if s.launchedSinceDrain.Swap(false) || s.drainPauses == nil {
		s.drainPauses = &backoff.ExponentialBackOff{InitialInterval: firstDrain, MaxInterval: longestDrain, Multiplier: 2}
	}
	pause := s.drainPauses.NextBackOff()
	s.launchFault = tasklog.Truncate(fmt.Sprintf("%d tasks in a row could not be launched, so it pauses for %v; the last: %v", s.failedLaunches.Load(), pause, cause))
	s.pausedUntil = time.Now().Add(pause).UTC()
	time.AfterFunc(pause, s.endLaunchFault)
	signal(s.changed)
}

func (s *status) endLaunchFault() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.launchFault = ""
	signal(s.recheck)
	signal(s.changed)
}

// resume forgets all failed launches, because an admin has resumed the node.
func (s *status) resume() {
	s.launched(nil)
	s.endLaunchFault()
}
