package slurm

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/openapi/client"
)

// check asks the server what would become of a job, and submits nothing.
func (b *submission) check(d *draft) (model.Check, error) {
	file := bytes.NewReader(d.file())
	return client.Decode[model.Check](b.api.CheckJobWithBody(b.ctx, b.name.Project, b.name.Location, nil, "application/json", file))
}

// without returns a copy of the draft that lacks some fields of the candor object.
func (d *draft) without(fields ...string) *draft {
	bare := *d
	bare.options = maps.Clone(d.options)
	for _, field := range fields {
		delete(bare.options, field)
	}
	return &bare
}

// unhindered is the job with nothing to wait for but its nodes.
func (d *draft) unhindered() *draft {
	return d.without("hold", "beginTime", "after", "afterAny", "deadline")
}

// startsNow is false for a job that the server refuses. Submitting it then gives the reason.
func (b *submission) startsNow(d *draft) bool {
	check, err := b.check(d)
	return err == nil && check.StartsNow
}

// lastThatStarts tries ever more demanding variants of a job, and returns the last that would start now, or -1.
func (b *submission) lastThatStarts(d *draft, variants int, apply func(int)) int {
	waits := func(i int) bool {
		apply(i)
		return !b.startsNow(d)
	}
	if variants == 0 || waits(0) {
		return -1
	}
	return sort.Search(variants-1, func(i int) bool { return waits(i + 1) })
}

// predict is --test-only. No job is made, so its id is 0.
func (b *submission) predict(d *draft) error {
	check, err := b.check(d.without("hold"))
	if err != nil {
		return err
	}
	var start time.Time
	if check.StartsNow {
		start = b.now
	} else if estimate := check.Explanation.Estimate; estimate != nil {
		start = estimate.StartTime
	}
	partition := "(null)"
	if len(d.queues) > 0 {
		partition = d.queues[0]
	}
	nodes := likelyNodes(d.shape, d.required)
	cpus := int64(d.shape.nodes * d.shape.cpus)
	if d.exclusive && len(nodes) > 0 {
		cpus = 0
		for _, n := range nodes {
			cpus += n.cpus()
		}
	}
	b.say("%s: Job 0 to start at %s using %d processors on nodes %s in partition %s",
		b.session.name, b.clock.or(start, unknown), cpus, orNull(namesOf(nodes)), partition)
	if start.IsZero() {
		b.say("%s: %s", b.session.name, check.Explanation.Summary)
	}
	return nil
}

// likelyNodes guesses where a job would run: on the nodes that it requires, and then on those that are ready and emptiest.
func likelyNodes(s shape, required []string) []*node {
	rank := func(n *node) int64 {
		switch {
		case has(required, n.Name):
			return -1
		case n.State != model.NodeReady:
			return maxCount
		}
		return n.allocated()
	}
	nodes := slices.Clone(s.hosts)
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(rank(a), rank(b)) })
	nodes = nodes[:min(s.nodes, len(nodes))]
	return nodesWhere(s.hosts, func(n *node) bool { return slices.Contains(nodes, n) })
}
