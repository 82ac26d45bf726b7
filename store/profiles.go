package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/compress"
	"github.com/candor-batch/candor/internal/shared/profile"
)

// packSamples gives the values of the columns data and packed, one of which is nil.
func packSamples(values []float64) (plain []float64, packed []byte) {
	encoded, _ := binary.Append(nil, binary.LittleEndian, values) // A slice of numbers always has a size.
	packed, ok := compress.Pack(encoded)
	if !ok {
		return values, nil
	}
	return nil, packed
}

// unpackSamples undoes packSamples.
func unpackSamples(plain []float64, packed []byte) ([]float64, error) {
	if packed == nil {
		return plain, nil
	}
	encoded, err := compress.Unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("unpack samples: %w", err)
	}
	values := make([]float64, len(encoded)/8)
	_, err = binary.Decode(encoded, binary.LittleEndian, values)
	return values, err
}

// Steps reads the steps of all attempts of a task, in the order of their starts.
func (s *Store) Steps(ctx context.Context, job int64, task int) ([]model.JobStep, error) {
	return collect(ctx, s.pool, whole[model.JobStep],
		`SELECT record FROM steps WHERE job = $1 AND task = $2 ORDER BY attempt, (record->>'startTime')::timestamptz`, job, task)
}

const (
	// maxPageValues ends a page of series at the next task.
	maxPageValues = 500_000
	// partOverhead is how many values a part counts for beside its own.
	partOverhead = 100
)

// Series reads the series of the tasks from one index to another. If it stops early,
// next is the task to go on from; otherwise it is 0.
func (s *Store) Series(ctx context.Context, job int64, first, last int) (all []model.Series, next int, err error) {
	rows, err := s.pool.Query(ctx, `SELECT p.task, p.attempt, a.node, p.step, p.rank, p.name, p.data, p.packed, p.unavailable
FROM samples p JOIN attempts a ON (a.job, a.task, a.number) = (p.job, p.task, p.attempt)
WHERE p.job = $1 AND p.task BETWEEN $2 AND $3 ORDER BY p.task, p.attempt, p.step, p.rank, p.name, p.part`, job, first, last)
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	var current *model.Series
	values := 0
	for rows.Next() {
		var part model.Series
		var plain []float64
		var packed []byte
		if err := rows.Scan(&part.Task, &part.Attempt, &part.Node, &part.Step, &part.Rank, &part.Name, &plain, &packed, &part.Unavailable); err != nil {
			return nil, 0, err
		}
		if current != nil && values > maxPageValues && part.Task != current.Task {
			return all, part.Task, nil
		}
		if current == nil || !isSameSeries(current, &part) {
			all = append(all, part)
			current = &all[len(all)-1]
		}
		data, err := unpackSamples(plain, packed)
		if err != nil {
			return nil, 0, err
		}
		values += len(data) + partOverhead
		if len(data) > 0 {
			current.Unavailable = ""
			current.Items = profile.ItemNames(current.Name)
			current.Rows = slices.AppendSeq(current.Rows, slices.Chunk(data, len(current.Items)))
		}
	}
	return all, 0, rows.Err()
}

func isSameSeries(a, b *model.Series) bool {
	sameAttempt := a.Task == b.Task && a.Attempt == b.Attempt
	return sameAttempt && a.Step == b.Step && a.Rank == b.Rank && a.Name == b.Name
}
