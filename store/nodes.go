package store

import (
	"context"
	"slices"

	"github.com/candor-batch/candor/internal/model"
)

// NodeOfCredential is the name of the node that a credential belongs to.
func (s *Store) NodeOfCredential(ctx context.Context, hash []byte) (name string, found bool, err error) {
	names, err := collect(ctx, s.pool, whole[string], `SELECT name FROM nodes WHERE credential_hash = $1`, hash)
	if err != nil || len(names) == 0 {
		return "", false, err
	}
	return names[0], true, nil
}

// NodeHistory is a node's latest changes, oldest first.
func (s *Store) NodeHistory(ctx context.Context, name string, limit int) ([]model.NodeChange, error) {
	changes, err := collect(ctx, s.pool, func(c *model.NodeChange) []any { return []any{&c.Time, (*string)(&c.State), &c.Reason} },
		`SELECT time, state, reason FROM node_changes WHERE node = $1 ORDER BY position DESC LIMIT $2`, name, limit)
	slices.Reverse(changes)
	return changes, err
}
