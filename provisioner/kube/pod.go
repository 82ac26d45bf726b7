package kube

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	// watchLag is how long a pod that was created may be missing from the watch.
	watchLag = time.Minute
	// reasonLag is how long Kubernetes may take to say why a pod has ended.
	reasonLag = 5 * time.Second
	// toleratedLosses is how many pods in a row a job may lose to bad luck.
	toleratedLosses = 2
)

// pod is a pod's row, with what the loop remembers of it.
type pod struct {
	store.Machine
	cluster   *cluster
	job       *job
	inherited bool // an earlier leader made it

	seen    *corev1.Pod // the latest that the watch showed of it, even if it is gone
	warning string      // its latest event of the type Warning
	busy    bool        // a call about it is under way

	createdAt    time.Time
	lastProgress time.Time // when it was placed, or last ready
	endedAt      time.Time
	deleteAt     time.Time // when to ask for its deletion again
	deleted      bool      // Kubernetes has accepted its deletion
}

func (p *pod) isCreated() bool { return p.InstanceID != "" }

func (p *pod) isPlaced() bool { return p.Served || p.seen != nil && p.seen.Spec.NodeName != "" }

// isUnschedulable reports whether the scheduler of Kubernetes has turned the pod down.
func (p *pod) isUnschedulable() bool { return p.seen != nil && whyUnplaced(p.seen) != "" }

func (l *loop) track(row store.Machine) *pod {
	p := &pod{Machine: row, cluster: l.clusterOf(row.Pool), job: l.jobOf(row.Job), lastProgress: l.now}
	l.pods[p.Name] = p
	p.job.pods = append(p.job.pods, p)
	return p
}

func (l *loop) save(p *pod) {
	row := p.Machine
	l.writes = append(l.writes, func(rows poolapi.Rows) { rows.SaveMachine(&row) })
}

// forget drops a pod that does not exist.
func (l *loop) forget(p *pod) {
	delete(l.pods, p.Name)
	p.job.pods = slices.DeleteFunc(p.job.pods, func(other *pod) bool { return other == p })
	l.writes = append(l.writes, func(rows poolapi.Rows) { rows.RemoveMachine(p.Name) })
}

// findOrphans commits the intent to delete the installation's pods that have no row. To a
// deposed leader its successor's pods look like orphans, but it can no longer commit.
func (l *loop) findOrphans() {
	for name := range l.view.Nodes {
		if p := l.pods[name]; p == nil || p.Deleting { // It joined just as it was given up.
			l.update.Gone[name] = model.Outcome{Stopped: model.StopShutdown}
		}
	}
	for _, c := range l.clusters {
		for name := range c.pods {
			if p := l.pods[name]; p == nil {
				l.save(l.track(store.Machine{Name: name, Request: uuid.NewString(), Pool: c.pool, Deleting: true}))
			} else if p.cluster.watchErr != nil { // Its pool has a new kubeconfig, and the old one no longer works.
				p.cluster = c
				p.Pool.Kubernetes = c.pool.Kubernetes
				l.save(p)
			}
		}
	}
}

// follow acts on what has become of a pod.
func (l *loop) follow(p *pod) {
	node, joined := l.view.Nodes[p.Name]
	if !p.Served && !p.Deleting && joined && node.IsServing() {
		p.Served = true
		p.job.lostInSetup = 0
		l.save(p)
	}
	if !p.isPlaced() || node.State == model.NodeReady {
		p.lastProgress = l.now
	}
	if p.cluster.pods == nil || p.busy {
		return
	}
	live := p.cluster.pods[p.Name]
	if live != nil {
		p.seen = live
	}
	if p.Deleting {
		leavesNothing := p.deleted || !p.mayHavePullSecret()
		if live == nil && leavesNothing {
			l.forget(p)
		}
		return
	}
	if p.seen != nil && !p.isCreated() { // The answer to its creation was lost.
		p.InstanceID = string(p.seen.UID)
		l.save(p)
	}
	if live != nil && l.followImages(p) {
		if !joined {
			p.Deleting = true
			l.update.Gone[p.Name] = model.Outcome{Stopped: model.StopRequeued}
			l.save(p)
			return
		}
		// Its tasks finish there, since a copy that started elsewhere could overlap with them.
		if node.State == model.NodeReady {
			l.update.Drain[p.Name] = "its image is not the job's"
		}
	}
	if node.Tasks > 0 && l.isWithinGrace(p, live) {
		if node.State == model.NodeReady {
			l.update.Drain[p.Name] = "Kubernetes is ending its pod"
		}
		return
	}
	gone := live == nil && l.shouldBeListed(p)
	if end := terminationReasonOf(p, gone); end != nil {
		p.endedAt = cmp.Or(p.endedAt, l.now)
		if !end.provisional || l.isDue(p.endedAt.Add(reasonLag)) {
			l.giveUp(p, *end)
		}
	} else if !p.Served && p.isPlaced() && l.isDue(p.lastProgress.Add(l.options.SetupTimeout)) {
		l.giveUp(p, launchFailure(fmt.Sprintf("pod %s did not join within %s: it %s", p.Name, l.options.SetupTimeout, stageOf(p)), ""))
	}
}

// isWithinGrace reports whether someone else has deleted a pod, and its tasks may still use a grace
// period longer than the default. To give them up now would cut that short, and start their next
// attempts before they have saved their work.
func (l *loop) isWithinGrace(p *pod, live *corev1.Pod) bool {
	if live == nil || live.DeletionGracePeriodSeconds == nil {
		return false
	}
	seconds := *live.DeletionGracePeriodSeconds
	if seconds <= terminationSeconds(model.DefaultGracePeriod) {
		return false
	}
	p.endedAt = cmp.Or(p.endedAt, l.now)
	return !l.isDue(p.endedAt.Add(time.Duration(min(seconds, terminationSeconds(model.MaxShutdownGracePeriod))) * time.Second))
}

// shouldBeListed reports whether the watch would show a pod by now if it existed.
func (l *loop) shouldBeListed(p *pod) bool {
	return p.seen != nil || p.isCreated() && l.isDue(p.createdAt.Add(watchLag))
}

// giveUp ends a pod's tasks and deletes it. If it never served, the job fails,
// unless it has retries or this looks like bad luck.
func (l *loop) giveUp(p *pod, end terminationReason) {
	j := p.job
	p.Deleting = true
	l.update.Gone[p.Name] = end.Outcome
	l.save(p)
	if j.need == nil {
		return
	}
	// A pod that could not reach a server which was away has done nothing wrong.
	blameless := p.Served || end.removedByOthers || p.inherited && end.Cause == model.CauseLaunchFailed
	allowed := j.need.Demand.Retry.MaxRetries
	if end.Cause == model.CausePreempted || slices.ContainsFunc(j.pods, func(other *pod) bool { return other.Served }) {
		allowed += toleratedLosses
	}
	if !blameless {
		j.lostInSetup++
	}
	if !blameless && j.lostInSetup > allowed {
		l.fail(j, poolapi.Failure{Machine: p.Name, Outcome: end.Outcome, Output: []byte(end.output)})
	} else {
		l.addEvent(j, "A pod was lost: "+end.Detail+".")
	}
}

// slots is how many of its job's tasks a pod holds, or will.
func (l *loop) slots(p *pod) int {
	node, joined := l.view.Nodes[p.Name]
	switch {
	case p.Deleting:
		return 0
	case !p.Served:
		return p.Slots
	case !joined || node.IsOutOfService():
		return node.Tasks
	}
	return max(node.Slots, node.Tasks)
}

// slotsOf adds up the slots of those of a job's pods that match.
func (l *loop) slotsOf(j *job, match func(*pod) bool) (slots int) {
	for _, p := range j.pods {
		if match(p) {
			slots += l.slots(p)
		}
	}
	return slots
}

func anyPod(*pod) bool { return true }
