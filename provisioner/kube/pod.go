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
	// spareStrikes is how many pods in a row a job may lose to bad luck.
	spareStrikes = 2
)

// pod is a row with what the loop remembers of it.
type pod struct {
	store.Machine
	cluster   *cluster
	job       *job
	inherited bool // from an earlier term

	seen    *corev1.Pod // the latest, even if it is gone
	warning string      // its latest event of that type
	busy    bool        // a call about it is under way

	createdAt time.Time
	progress  time.Time // when it was placed, or last ready
	endedAt   time.Time
	deleteAt  time.Time // when to ask for its deletion, again
	deleted   bool      // that has been granted
}

func (p *pod) isCreated() bool { return p.InstanceID != "" }

func (p *pod) isPlaced() bool { return p.Served || p.seen != nil && p.seen.Spec.NodeName != "" }

func (l *loop) track(row store.Machine) *pod {
	p := &pod{Machine: row, cluster: l.clusterOf(row.Pool), job: l.jobOf(row.Job), progress: l.now}
	l.pods[p.Name], p.job.pods = p, append(p.job.pods, p)
	return p
}

func (l *loop) save(p *pod) {
	row := p.Machine
	l.writes = append(l.writes, func(c *store.Changes) { c.SaveMachine(&row) })
}

// forget drops a pod that does not exist.
func (l *loop) forget(p *pod) {
	delete(l.pods, p.Name)
	p.job.pods = slices.DeleteFunc(p.job.pods, func(other *pod) bool { return other == p })
	l.writes = append(l.writes, func(c *store.Changes) { c.RemoveMachine(p.Name) })
}

// findOrphans commits the intent to delete the installation's pods that have no row.
// A deposed leader, to which its successor's pods look so, cannot commit.
func (l *loop) findOrphans() {
	for name := range l.view.Nodes {
		if p := l.pods[name]; p == nil || p.Deleting { // it joined just as it was given up
			l.update.Gone[name] = model.Outcome{Stopped: model.StopShutdown}
		}
	}
	for _, c := range l.clusters {
		for name := range c.pods {
			if p := l.pods[name]; p == nil {
				l.save(l.track(store.Machine{Name: name, Request: uuid.NewString(), Pool: c.pool, Deleting: true}))
			} else if p.cluster.trouble != nil { // its pool has a new kubeconfig, and the old one works no more
				p.cluster, p.Pool.Kubernetes = c, c.pool.Kubernetes
				l.save(p)
			}
		}
	}
}

// follow acts on what has become of a pod.
func (l *loop) follow(p *pod) {
	node, joined := l.view.Nodes[p.Name]
	if !p.Served && !p.Deleting && joined && (node.Tasks > 0 || node.State == model.NodeReady && node.Slots > 0) {
		p.Served, p.job.strikes = true, 0
		l.save(p)
	}
	if !p.isPlaced() || node.State == model.NodeReady {
		p.progress = l.now
	}
	if p.cluster.pods == nil || p.busy {
		return
	}
	live := p.cluster.pods[p.Name]
	if live != nil {
		p.seen = live
	}
	if p.Deleting {
		if live == nil && (p.deleted || p.seen != nil) {
			l.forget(p)
		}
		return
	}
	if p.seen != nil && !p.isCreated() { // the answer to its creation was lost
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
	gone := live == nil && (p.seen != nil || p.isCreated() && l.due(p.createdAt.Add(watchLag)))
	if end := fateOf(p, gone); end != nil {
		if p.endedAt = cmp.Or(p.endedAt, l.now); !end.vague || l.due(p.endedAt.Add(reasonLag)) {
			l.giveUp(p, *end)
		}
	} else if !p.Served && p.isPlaced() && l.due(p.progress.Add(l.options.SetupTimeout)) {
		l.giveUp(p, launchFailure(fmt.Sprintf("pod %s did not join within %s: it %s", p.Name, l.options.SetupTimeout, stageOf(p)), ""))
	}
}

// giveUp ends a pod's tasks and deletes it. If it never served, the job fails,
// unless it has retries or this looks like bad luck.
func (l *loop) giveUp(p *pod, end fate) {
	j := p.job
	p.Deleting, l.update.Gone[p.Name] = true, end.Outcome
	if l.save(p); j.need == nil {
		return
	}
	// A pod that could not reach a server which was away has done nothing wrong.
	blameless := p.Served || end.disturbed || p.inherited && end.Cause == model.CauseLaunchFailed
	allowed := j.need.Demand.Retry.MaxRetries
	if end.Cause == model.CausePreempted || slices.ContainsFunc(j.pods, func(other *pod) bool { return other.Served }) {
		allowed += spareStrikes
	}
	if !blameless {
		j.strikes++
	}
	if !blameless && j.strikes > allowed {
		l.fail(j, poolapi.Failure{Machine: p.Name, Outcome: end.Outcome, Output: []byte(end.output)})
	} else {
		l.tell(j, "A pod was lost: "+end.Detail+".")
	}
}

// places is how many of its job's tasks a pod holds, or will.
func (l *loop) places(p *pod) int {
	node, joined := l.view.Nodes[p.Name]
	switch {
	case p.Deleting:
		return 0
	case !p.Served:
		return p.Places
	case !joined, node.State == model.NodeDraining, node.State == model.NodeDrained, node.State == model.NodeLost:
		return node.Tasks
	}
	return max(node.Slots, node.Tasks)
}

// held is how many places those of a job's pods have that match.
func (l *loop) held(j *job, match func(*pod) bool) (places int) {
	for _, p := range j.pods {
		if match(p) {
			places += l.places(p)
		}
	}
	return places
}

func anyPod(*pod) bool { return true }
