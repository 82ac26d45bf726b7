package store

import (
	"context"
	"time"

	"github.com/candor-batch/candor/internal/model"
)

// Capacity sums up what today's own nodes have had to offer in a range, each since it joined.
func (s *Store) Capacity(ctx context.Context, since, until time.Time) (capacity model.Capacity, err error) {
	type nodeTime struct {
		node        Node
		total, down float64
	}
	// Retention may have removed the change that led to a node's present state, so that is taken from the node itself too.
	nodes, err := collect(ctx, s.pool, func(n *nodeTime) []any { return []any{&n.node, &n.total, &n.down} }, `
SELECT record, date_part('epoch', $2 - greatest(join_time, $1)), (
	SELECT coalesce(sum(greatest(0, date_part('epoch', least(next, $2) - greatest(time, join_time, $1)))), 0) FROM (
		SELECT time, state, lead(time) OVER (ORDER BY time, position) AS next FROM (
			SELECT time, position, state FROM node_changes WHERE node = n.name
			UNION ALL SELECT (record->>'since')::timestamptz, 0, record->>'state'
		) changes
	) states WHERE state IN ('DRAINED', 'STOPPED', 'LOST')
) FROM nodes n WHERE NOT record ? 'job' AND greatest(join_time, $1) < $2`, since, until)
	capacity = model.Capacity{Total: new(model.Resources).Over(0), Down: new(model.Resources).Over(0)}
	for i := range nodes {
		n := &nodes[i]
		has := model.Resources{CPUMilli: n.node.Info.CPUMilli, MemoryMiB: n.node.Info.MemoryMiB}
		for _, device := range n.node.Devices {
			has.Set(device.Resource, has.Get(device.Resource)+1)
		}
		capacity.Total.Add(has.Over(n.total))
		capacity.Down.Add(has.Over(n.down))
	}
	return capacity, err
}
