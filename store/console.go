package store

import (
	"context"
	"time"
)

// PassKind tells a sign-in link from a browser's session.
type PassKind string

// The kinds of pass.
const (
	LinkPass    PassKind = "link"
	SessionPass PassKind = "session"
)

// maxPasses is how many of a kind one token has. A further one ends the oldest.
const maxPasses = 200

// AddPass keeps a pass by its hash, and removes those that have expired.
func (s *Store) AddPass(ctx context.Context, kind PassKind, hash, holder, sealed []byte, lifetime time.Duration) error {
	_, err := s.pool.Exec(ctx, `
WITH ended AS (
	DELETE FROM console_passes WHERE expire_time < now()
	OR hash = ANY (ARRAY(SELECT hash FROM console_passes WHERE holder = $3 AND kind = $1 ORDER BY expire_time DESC OFFSET $6))
)
INSERT INTO console_passes (kind, hash, holder, sealed, expire_time) VALUES ($1, $2, $3, $4, now() + $5::interval)`,
		kind, hash, holder, sealed, lifetime, maxPasses-1)
	return err
}

// Pass reads what a pass has sealed, or nil if it is unknown or has expired.
func (s *Store) Pass(ctx context.Context, kind PassKind, hash []byte) ([]byte, error) {
	return firstOrNil(collect(ctx, s.pool, whole[[]byte], `SELECT sealed FROM console_passes WHERE hash = $1 AND kind = $2 AND expire_time > now()`, hash, kind))
}

// TakePass is Pass, and removes it. Of several callers, one gets it.
func (s *Store) TakePass(ctx context.Context, kind PassKind, hash []byte) ([]byte, error) {
	return firstOrNil(collect(ctx, s.pool, whole[[]byte], `DELETE FROM console_passes WHERE hash = $1 AND kind = $2 AND expire_time > now() RETURNING sealed`, hash, kind))
}

func firstOrNil(values [][]byte, err error) ([]byte, error) {
	if len(values) == 0 {
		return nil, err
	}
	return values[0], err
}
