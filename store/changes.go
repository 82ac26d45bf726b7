package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store/record"
)

// Changes is what one turn of the engine writes. The statements are sent in one
// round trip and run in order, as one transaction. Their arguments are read
// only then.
type Changes struct {
	batch pgx.Batch
	// A partition can add a notice to thousands of logs at once, so they share one statement, which comes last.
	chunks chunkColumns
}

// Empty reports whether there is nothing to write.
func (c *Changes) Empty() bool { return c.batch.Len() == 0 && len(c.chunks.jobs) == 0 }

// Commit writes all the changes or none.
func (l *Leader) Commit(ctx context.Context, c *Changes) error {
	if len(c.chunks.jobs) > 0 {
		c.batch.Queue(takeLock, outputLock)
		c.chunks.queue(&c.batch)
	}
	if err := sendStorable(ctx, l.conn, &c.batch); err != nil {
		return fmt.Errorf("commit %d changes: %w", c.batch.Len(), err)
	}
	return nil
}

// SaveJob writes a job's progress.
func (c *Changes) SaveJob(p *Progress) {
	c.batch.Queue(`
UPDATE job_states SET version = $2, state = $3, held = $4, next_task = $5,
	pending = $6, assigned = $7, running = $8, succeeded = $9, failed = $10, unexecuted = $11,
	update_time = $12, start_time = $13, end_time = $14, reason = $15, failure = $16, waits = $17, cause = $18, met = $19,
	cancelled = $20, cancelled_by = $21
WHERE job = $1`,
		p.Number, p.Version, string(p.State), p.Held, p.NextTask,
		p.Tasks.Pending, p.Tasks.Assigned, p.Tasks.Running, p.Tasks.Succeeded, p.Tasks.Failed, p.Tasks.Unexecuted,
		p.UpdateTime, nullable(&p.StartTime), nullable(&p.EndTime), p.Reason, p.Failure, p.Waits, string(p.Cause), p.Met,
		p.Tasks.Cancelled, p.CancelledBy)
}

// AddJobEvents appends status events to their jobs, in order.
func (c *Changes) AddJobEvents(events []record.JobEvent) {
	if len(events) == 0 {
		return
	}
	var jobs []int64
	var times []time.Time
	var kinds, descriptions []string
	for _, e := range events {
		jobs = append(jobs, e.Job)
		times = append(times, e.Time)
		kinds = append(kinds, e.Type)
		descriptions = append(descriptions, e.Description)
	}
	// The subqueries hide how many there are, so that Postgres plans this once.
	c.batch.Queue(`INSERT INTO job_events (job, time, type, description)
SELECT * FROM unnest((SELECT $1::bigint[]), (SELECT $2::timestamptz[]), (SELECT $3::text[]), (SELECT $4::text[]))`, jobs, times, kinds, descriptions)
}

// keptEvents is how many of its first events a job keeps, and how many of its latest.
const keptEvents = 200

// TrimJobEvents removes the middle of a long history. One event stays there to say so.
func (c *Changes) TrimJobEvents(job int64) {
	notice := fmt.Sprintf("Events were removed here: a job keeps its first %d and its latest %[1]d.", keptEvents)
	c.batch.Queue(`
WITH middle AS (
	SELECT position, nth FROM (
		SELECT position, row_number() OVER (ORDER BY position) AS nth, count(*) OVER () AS total FROM job_events WHERE job = $1
	) events WHERE nth > $2 AND nth <= total - $2 AND total > 2 * $2 + 1
), notice AS (
	UPDATE job_events SET type = 'OPERATIONAL_INFO', description = $3 WHERE job = $1 AND position = (SELECT position FROM middle WHERE nth = $2 + 1)
)
DELETE FROM job_events WHERE job = $1 AND position IN (SELECT position FROM middle WHERE nth > $2 + 1)`, job, keptEvents, notice)
}

// SaveImages writes a job's Images.
func (c *Changes) SaveImages(job int64, images model.Images) {
	c.batch.Queue(`UPDATE job_states SET images = $2 WHERE job = $1`, job, images)
}

// SaveNeeds completes the demand of a job that was stored without its needs.
func (c *Changes) SaveNeeds(job int64, needs []model.Permission) {
	c.batch.Queue(`UPDATE jobs SET demand = jsonb_set(demand, '{needs}', $2) WHERE number = $1`, job, needs)
}

// SaveDemand writes a job's demand, and the parts of it by which jobs are listed.
func (c *Changes) SaveDemand(job int64, d *model.Demand) {
	c.batch.Queue(`UPDATE jobs SET demand = $2, queue = $3, priority = $4 WHERE number = $1`, job, d, d.Queue, d.Priority)
}

// SaveSpec writes the spec and the labels of a job that has been changed.
func (c *Changes) SaveSpec(job int64, changed *Submission) {
	c.batch.Queue(`UPDATE jobs SET spec = $2, extras = $3, labels = $4 WHERE number = $1`, job, changed.Spec, changed.Extras, labelTerms(changed.Labels))
}

// DeleteJob hides a job and frees its name. Purge removes its other rows later.
func (c *Changes) DeleteJob(job int64) {
	c.batch.Queue(`
WITH gone AS (
	UPDATE jobs SET deleted = true, spec = '', extras = NULL, labels = '{}' WHERE number = $1 AND NOT deleted RETURNING number, project, uid, demand
), outputs AS (`+queueOutputPurges+`)
INSERT INTO purges SELECT number FROM gone`, job)
}

// SaveAttempt writes an attempt, new or not.
func (c *Changes) SaveAttempt(a *Attempt) {
	c.batch.Queue(`
INSERT INTO attempts (job, task, number, retry, next_retry, state, node, node_index, devices, barrier, stopping,
	assign_time, start_time, end_time, outcome, zone, ahead, false_starts, amendments, reserved, unstarted)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)
ON CONFLICT (job, task, number) DO UPDATE
SET next_retry = $5, state = $6, barrier = $10, stopping = $11, start_time = $13, end_time = $14, outcome = $15, ahead = $17, false_starts = $18,
	amendments = $19`,
		a.Job, a.Task, a.Number, a.Retry, a.NextRetry, string(a.State), a.Node, a.NodeIndex, a.Devices, a.Barrier, string(a.Stopping),
		a.AssignTime, nullable(&a.StartTime), nullable(&a.EndTime), a.Outcome, a.Zone, a.Prefetched, a.FalseStarts, a.Amendments, a.Reserved, a.Unstarted)
}

// ReopenJob lets a job's tasks that ended in some states run again, with all their retries.
// The grantor is where the rights of its tokens come from now.
func (c *Changes) ReopenJob(job int64, states []model.TaskState, grantor model.Grantor, rerun Rerun) {
	c.batch.Queue(`UPDATE attempts a SET false_starts = 0 WHERE a.job = $1 AND a.state = 'PENDING' AND `+isLatest, job)
	c.batch.Queue(`UPDATE attempts a SET state = 'PENDING', ended_as = a.state, rerun = $3, next_retry = 0, false_starts = 0
WHERE a.job = $1 AND a.state = ANY ($2) AND `+isLatest, job, states, rerun)
	c.batch.Queue(`UPDATE jobs SET grantor = $2 WHERE number = $1`, job, grantor)
	c.batch.Queue(`UPDATE job_states SET reopen_time = $2 WHERE job = $1`, job, rerun.Time)
}

// DropTasks writes a job's Dropped.
func (c *Changes) DropTasks(job int64, dropped []int) {
	c.batch.Queue(`UPDATE job_states SET dropped = $2 WHERE job = $1`, job, dropped)
	c.batch.Queue(`UPDATE attempts a SET state = 'UNEXECUTED', ended_as = coalesce(nullif(a.ended_as, ''), a.state)
WHERE a.job = $1 AND a.task = ANY ($2) AND a.state = 'PENDING' AND `+isLatest, job, dropped)
}

// AddOperation records an operation, unless a repeated request already has.
func (c *Changes) AddOperation(o Operation) {
	c.batch.Queue(`
INSERT INTO operations (project, location, id, verb, job, target, message, create_time, end_time)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING`,
		o.Name.Project, o.Name.Location, o.Name.ID, o.Verb, o.Job, o.Target, o.Message, o.CreateTime, nullable(&o.EndTime))
}

// Audit adds to the audit log.
func (c *Changes) Audit(e AuditEntry) {
	c.batch.Queue(`INSERT INTO audit (username, action, target, detail, expires) VALUES ($1, $2, $3, $4, $5)`, e.User, e.Action, e.Target, e.Detail, e.Expires)
}

// EndOperations marks a job's operations as done.
func (c *Changes) EndOperations(job int64, now time.Time) {
	c.batch.Queue(`UPDATE operations SET end_time = $2 WHERE job = $1 AND end_time IS NULL`, job, now)
}

// SaveNode writes a node, new or not.
func (c *Changes) SaveNode(n *Node) {
	c.batch.Queue(`INSERT INTO nodes (name, credential_hash, record) VALUES ($1, $2, $3)
ON CONFLICT (name) DO UPDATE SET credential_hash = $2, record = $3`, n.Name, n.CredentialHash, n)
}

// AddNodeChange appends to a node's history.
func (c *Changes) AddNodeChange(node string, change model.NodeChange) {
	c.batch.Queue(`INSERT INTO node_changes (node, time, state, reason) VALUES ($1, $2, $3, $4)`, node, change.Time, string(change.State), change.Reason)
}

// RemoveNode forgets a node with its credential and history.
func (c *Changes) RemoveNode(name string) {
	c.batch.Queue(`WITH history AS (DELETE FROM node_changes WHERE node = $1) DELETE FROM nodes WHERE name = $1`, name)
}
