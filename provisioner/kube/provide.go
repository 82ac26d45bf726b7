package kube

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/control/poolapi"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// A job's pods come in waves, so that short tasks are done before many pods have
// been started for them. The first is small, and lasts until a pod has served for a
// moment or has found no room. Each later one is at least as large as what serves.
const (
	firstWave, laterWave = 2, 16
	firstWaveServes      = time.Second
)

// provide orders what the jobs lack, in their order, and tells each what it waits for.
func (l *loop) provide() error {
	var waiting []*job // the jobs so far that wait for room
	for _, need := range l.view.Needs {
		j := l.jobs[need.Job]
		if j.need != nil && (j.template == nil || j.isOutdated()) {
			if err := l.makeTemplate(j); err != nil {
				return err
			}
		}
		if j.need == nil || j.template == nil {
			continue
		}
		c := l.clusterOf(j.pool)
		ahead := slices.IndexFunc(waiting, func(other *job) bool { return other.goesBefore(j) })
		j.yields = ahead >= 0
		switch {
		case len(j.template.blockers) > 0:
			l.stall(j, j.template.blockers)
		case c.watchErr != nil:
			l.stall(j, []model.Blocker{unreachable(j.pool, c.watchErr)})
		case c.pods == nil:
			l.awaitCluster(j)
		case j.yields:
			l.stall(j, []model.Blocker{behind(waiting[ahead])})
			l.drain(j)
		default:
			obstacles := l.standBy(j)
			if need.AtOnce == 1 && slices.ContainsFunc(obstacles, isLackOfRoom) {
				waiting = append(waiting, j)
			}
			l.order(j, len(obstacles) > 0)
		}
	}
	return nil
}

// goesBefore reports whether any room that another job's pod could take would do for
// this more urgent one. Only then does the other wait: Candor cannot see the nodes, and
// a job that fits none must not hold up the pool.
func (j *job) goesBefore(other *job) bool {
	a, b := j.need.Demand, other.need.Demand
	return a.Priority > b.Priority && a.Pool == b.Pool && j.template.fitsWherever(other.template)
}

// drain lets a job's pods end with the tasks that they hold. A pod that is reused would
// otherwise keep its room for as long as the job has tasks.
func (l *loop) drain(j *job) {
	for _, p := range j.pods {
		if !p.Deleting && l.view.Nodes[p.Name].State == model.NodeReady {
			l.update.Drain[p.Name] = "it makes way for a job of higher priority"
		}
	}
}

// obstacles are why Kubernetes has not taken or not placed a job's pods.
func (l *loop) obstacles(j *job) (blockers []model.Blocker) {
	var unplaced []*pod
	uncreated := false
	for _, p := range j.pods {
		uncreated = uncreated || !p.Deleting && !p.isCreated()
		if !p.Deleting && !p.isPlaced() && p.isUnschedulable() {
			unplaced = append(unplaced, p)
		}
	}
	if !uncreated {
		j.refusal = nil
	}
	if j.refusal != nil {
		blockers = refusalBlockers(j.pool, j.refusal, j.template.podsFor(j.need.AtOnce))
	}
	if len(unplaced) > 0 {
		blockers = append(blockers, placementBlockers(whyUnplaced(unplaced[0].seen), len(unplaced), j.template.requests, j.need.Demand.Defaults)...)
	}
	return blockers
}

// starting returns the blocker of a job that has pods which are placed but not ready, or nil.
func (l *loop) starting(j *job) []model.Blocker {
	var first *pod
	count := 0
	for _, p := range slices.Backward(j.pods) {
		if p.Deleting || p.seen == nil || !p.isPlaced() {
			continue
		}
		if !p.Served || l.view.Nodes[p.Name].State == model.NodeNotResponding {
			first = p
			count++
		}
	}
	if first == nil {
		return nil
	}
	stage := "does not respond"
	if !first.Served {
		stage = stageOf(first)
	}
	return []model.Blocker{explain.Transient(model.MachineStarting,
		fmt.Sprintf("it has %s on the way: %s on node %s %s", countPods(count), first.Name, first.seen.Spec.NodeName, stage))}
}

// order adds rows for the next of the pods that a job lacks.
func (l *loop) order(j *job, lacksRoom bool) {
	if j.refusal != nil || j.gang.givesBack || !l.isDue(j.gang.retryAt) {
		return
	}
	t := j.template
	held := l.slotsOf(j, anyPod)
	serving := l.slotsOf(j, func(p *pod) bool { return p.Served })
	if serving > 0 {
		j.servedAt = cmp.Or(j.servedAt, l.now)
	}
	wanted := firstWave * t.layout.Tasks
	// A lack of room ends the first wave too, because an autoscaler counts the pods that wait.
	if lacksRoom || serving > 0 && l.isDue(j.servedAt.Add(firstWaveServes)) {
		wanted = serving + max(serving, laterWave*t.layout.Tasks)
	}
	wanted = min(j.allowedSlots(), max(j.need.AtOnce, wanted))
	for range t.podsFor(wanted - held) {
		l.save(l.track(store.Machine{
			Name: t.newName(), Request: uuid.NewString(), Job: j.number, JobName: j.need.Name.String(), Pool: j.pool, Slots: t.layout.Tasks,
		}))
	}
}

// sendCreations creates the pods whose rows are committed. A job that has been refused tries
// only one at a time.
func (l *loop) sendCreations() {
	for _, need := range l.view.Needs {
		j := l.jobs[need.Job]
		if j.need == nil || j.template == nil || len(j.template.blockers) > 0 {
			continue
		}
		for _, p := range j.pods {
			if p.Deleting || p.isCreated() || p.cluster.pods == nil {
				continue
			}
			if !p.busy && l.mayCreate(j, p.cluster) {
				l.create(p)
			}
			if j.refusal != nil {
				break
			}
		}
	}
}

// mayCreate reports whether a job may try to create a pod. After a refusal it waits until a
// quota has changed, or for a pause. That is longer if the watch of quotas is known to work.
func (l *loop) mayCreate(j *job, c *cluster) bool {
	if j.refusal == nil || c.quotaChanged.After(j.refusedAt) {
		return true
	}
	pause := l.options.Poll
	if isOverQuota(j.refusal) && !c.quotaChanged.IsZero() {
		pause *= 10
	}
	return l.isDue(j.refusedAt.Add(pause))
}

func (l *loop) create(p *pod) {
	j := p.job
	client := p.cluster.client
	sent := l.now
	wanted := j.template.pod(p.Name, l.options.Token(p.Request))
	project := j.need.Name.Project
	p.busy = true
	go func() {
		made, err := l.logins.createWithLogins(l.ctx, client, project, wanted)
		_, lacksLogin := errors.AsType[loginError](err)
		l.post(l.ctx, func() {
			p.busy = false
			switch {
			case err == nil:
				p.InstanceID = string(made.UID)
				p.createdAt = l.now
				j.refusal = nil
				l.save(p)
			case p.Deleting:
			case lacksLogin:
				l.fail(j, poolapi.Failure{Outcome: launchFailure(clause(err.Error()), "").Outcome})
			case apierrors.IsInvalid(err):
				l.fail(j, poolapi.Failure{Outcome: launchFailure("Kubernetes refuses its pod: "+clause(err.Error()), "").Outcome})
			default:
				j.refusal = err
				j.refusedAt = sent
			}
		})
	}()
}
