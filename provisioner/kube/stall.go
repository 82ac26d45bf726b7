package kube

import (
	"cmp"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
)

// These bound, in units of Options.Poll, how long a job goes without a pod in line.
const firstStandbyPause, longestStandbyPause = 10, 200

// standby is the state of a job whose pods Kubernetes does not take or does not place.
//
// The job is granted slots only for the pods that have a node. But only a pod that waits shows
// when there is room, and only such a pod makes an autoscaler add some. So it keeps pods in line
// in the part of its limits that no other job uses, and deletes them when another job takes that.
type standby struct {
	obstacles []model.Blocker // the last that Kubernetes gave, which hold until a further pod is placed
	placed    int             // the slots of the pods that were placed then
	// retryAt is set while other jobs leave it no slot for a pod. Then it asks for slots in its turn.
	retryAt time.Time
	backOff *backoff.ExponentialBackOff

	awaitsClusterSince time.Time
}

// allowedSlots is for how many slots the job may have pods.
func (j *job) allowedSlots() int {
	if stall := j.need.Stall; stall != nil && stall.Standby {
		return j.need.Tasks + j.need.Spare
	}
	return j.need.Tasks
}

// stall leaves a job only the slots of the pods that it has, and says why it gets no more.
func (l *loop) stall(j *job, blockers []model.Blocker) {
	l.setBlockers(j, blockers)
	l.setStall(j, &poolapi.Stall{Slots: l.slotsOf(j, (*pod).isCreated)})
}

// awaitCluster stalls a job once its cluster is slow to list the pods.
func (l *loop) awaitCluster(j *job) {
	s := &j.standby
	s.awaitsClusterSince = cmp.Or(s.awaitsClusterSince, l.now)
	if l.isDue(s.awaitsClusterSince.Add(2 * l.options.Poll)) {
		l.stall(j, j.blockers)
	}
}

// standBy reports what keeps a job from its pods, stalls it if anything does, and returns those obstacles.
func (l *loop) standBy(j *job) (obstacles []model.Blocker) {
	s := &j.standby
	placed := l.slotsOf(j, (*pod).isPlaced)
	obstacles = l.obstacles(j)
	switch {
	case len(obstacles) > 0:
		s.obstacles = obstacles
		s.retryAt = time.Time{}
	case placed > s.placed || placed >= j.need.Wants:
		*s = standby{}
	case l.hasWaitedForSpare(j):
		s.obstacles = nil
		j.gang = gang{}
	}
	s.placed = placed
	if j.need.AtOnce == 1 {
		obstacles = s.obstacles
	}
	blockers := l.regroup(j, obstacles)
	l.setBlockers(j, blockers)
	if !slices.ContainsFunc(blockers, func(b model.Blocker) bool { return b.Code != model.MachineStarting }) {
		l.setStall(j, nil)
		return obstacles
	}
	isBetweenTries := j.gang.retryAt.After(l.now)
	l.setStall(j, &poolapi.Stall{Slots: placed, Standby: !isBetweenTries})
	l.wakeAt(l.now.Add(l.options.Poll / 3)) // The engine does not tell when the spare slots change.
	return obstacles
}

// hasWaitedForSpare reports whether other jobs have long left a stalled job no slot for a pod.
func (l *loop) hasWaitedForSpare(j *job) bool {
	s := &j.standby
	if j.stall == nil || j.need.Spare > 0 {
		s.retryAt = time.Time{}
		return false
	}
	if s.backOff == nil {
		s.backOff = &backoff.ExponentialBackOff{InitialInterval: firstStandbyPause * l.options.Poll, MaxInterval: longestStandbyPause * l.options.Poll, Multiplier: 2}
	}
	if s.retryAt.IsZero() {
		s.retryAt = l.now.Add(s.backOff.NextBackOff())
	}
	return l.isDue(s.retryAt)
}
