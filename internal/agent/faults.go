package agent

import (
	"fmt"
	"os"
	"time"

	"github.com/candor-batch/candor/internal/agent/tasklog"
	"github.com/candor-batch/candor/internal/shared/diskspace"
)

// A node drains itself after some launches in a row have failed through its own fault.
// Only a launch can show that the fault is over, so it tries again after a growing pause.
const (
	maxFailedLaunches = 3
	firstDrain        = 10 * time.Second
	longestDrain      = 5 * time.Minute
)

// diskFault says which of the disks that tasks use is full, or nothing.
func (s *status) diskFault() string {
	// Tasks of other users than the agent's work in the temporary folder.
	dirs := []string{string(s.folder.Dir), s.folder.Path(workDir), s.folder.Path(volumesDir), os.TempDir()}
	if engine, err := s.containerEngine(); err == nil {
		dirs = append(dirs, engine.DataDir())
	}
	for _, dir := range dirs {
		if fault := diskspace.Fault(dir); fault != "" {
			return fault
		}
	}
	return ""
}

// setDiskFault needs the status's lock.
func (s *status) setDiskFault(fault string) {
	if fault != "" && s.survey.diskFault == "" {
		s.logger.Error("the node drains itself until there is room", "reason", fault)
	}
	s.survey.diskFault = fault
}

func (s *status) setFilesFault(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filesFault = fault
	signal(s.changed)
}

// launched hears of a launch that worked, or that the node has made fail.
func (s *status) launched(err error) {
	if err == nil {
		s.failedLaunches.Store(0)
		s.drains.Store(0)
		return
	}
	diskFault := s.diskFault()
	s.mu.Lock()
	defer s.mu.Unlock()
	defer signal(s.recheck)
	if diskFault != "" {
		s.setDiskFault(diskFault)
		signal(s.changed)
		return
	}
	if s.failedLaunches.Add(1) >= maxFailedLaunches && s.launchFault == "" {
		s.drainForAWhile(err)
	}
}

// drainForAWhile needs the status's lock.
func (s *status) drainForAWhile(cause error) {
	doublings := min(s.drains.Add(1)-1, 10)
	pause := min(firstDrain<<doublings, longestDrain)
	s.launchFault = tasklog.Clean(fmt.Sprintf("%d tasks in a row could not be launched, so it pauses for %v; the last: %v", s.failedLaunches.Load(), pause, cause))
	s.logger.Error("the node drains itself", "reason", s.launchFault)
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

// resume follows an admin's command.
func (s *status) resume() {
	s.launched(nil)
	s.endLaunchFault()
}
