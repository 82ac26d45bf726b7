package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Explain says why a job's pending tasks do not start, and which of the others are
// on silent nodes. The job's own record is brought up to date with the answer.
func (e *Engine) Explain(ctx context.Context, number int64, seesAll bool) (explain.Wait, error) {
	var wait explain.Wait
	err := e.change(ctx, func(t *term) error {
		if j := t.liveJob(number); j != nil {
			t.schedule()
			budget := maxFollowed
			wait = t.wait(j, seesAll, &budget)
			wait.Blockers = append(wait.Blockers, t.silentNodes(j)...)
		}
		return nil
	})
	if err != nil {
		return explain.Wait{}, err
	}
	return wait, nil
}

// maxFollowed bounds the other jobs that one explanation looks into.
const maxFollowed = 4

func (t *term) wait(j *job, seesAll bool, budget *int) explain.Wait {
	if j.Tasks.Pending == 0 {
		return explain.Wait{}
	}
	diagnosis, ofPool := t.cluster.Explain(&j.place, t.now), j.poolBlockers()
	t.recordWaits(j, diagnosis.Blockers)
	if len(ofPool) == 0 && j.place.Granted() > j.Tasks.Live() {
		ofPool = []model.Blocker{explain.AskingPool(j.place.Demand.Pool)}
	}
	return t.subject(j, seesAll).Wait(diagnosis, ofPool, func(number int64) []model.Blocker {
		other := t.jobs[number]
		if *budget--; *budget < 0 || other == nil || !seesAll && other.name().Project != j.name().Project {
			return nil
		}
		return t.wait(other, seesAll, budget).Blockers
	})
}

func (t *term) silentNodes(j *job) (blockers []model.Blocker) {
	const mostNamed = 3
	tasks := map[string]int{}
	for _, a := range j.live {
		if a.node.State == model.NodeNotResponding {
			tasks[a.node.Name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tasks))[:min(len(tasks), mostNamed)] {
		n := t.nodes[name]
		blockers = append(blockers, t.subject(j, false).SilentNode(name, tasks[name], len(tasks), n.Since, n.heard.Add(t.engine.Lease)))
	}
	return blockers
}

// Check says what would keep a job waiting if it were submitted now. It leaves
// out what its pool would say.
func (e *Engine) Check(ctx context.Context, stored *store.Job, seesAll bool) (explain.Wait, error) {
	var j *job
	return do(ctx, e, func(t *term) error {
		t.admitStored()
		j = newJob(stored)
		j.place.Pending, j.place.Held = j.Tasks.Pending, j.Held
		j.place.Early, j.place.Awaits = stored.Demand.BeginTime.After(t.now), t.unmet(stored.Demand.After)
		return nil
	}, func(t *term) explain.Wait {
		return t.subject(j, seesAll).Wait(t.cluster.Explain(&j.place, t.now), nil, func(int64) []model.Blocker { return nil })
	})
}
