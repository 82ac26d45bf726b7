-- +goose Up

-- Of the failed tasks, these many were stopped by a cancel.
ALTER TABLE job_states
    ADD cancelled int NOT NULL DEFAULT 0,
    ADD cancelled_by text NOT NULL DEFAULT '';

UPDATE job_states s SET cancelled = stopped.count
FROM (SELECT job, count(*) FROM attempts WHERE state = 'FAILED' AND outcome->>'stopped' = 'CANCELLED' GROUP BY job) stopped
WHERE s.job = stopped.job;

UPDATE job_states s SET cancelled_by = coalesce((
    SELECT substring(description FROM ' cancelled by (.*)\.$') FROM job_events e
    WHERE e.job = s.job AND description ~ '^(Job is|Task \d+ is|Tasks [-,:\d]+ are|\d+ tasks are) cancelled by '
    ORDER BY position DESC LIMIT 1), '')
WHERE state IN ('CANCELLED', 'CANCELLATION_IN_PROGRESS') OR cancelled > 0 OR cardinality(dropped) > 0;

-- The state of a task's latest attempt is the task's, so it changes when the task is run again or is
-- cancelled while it waits. Then ended_as keeps the state that the attempt itself ended with.
ALTER TABLE attempts
    ADD ended_as text NOT NULL DEFAULT '',
    ADD rerun jsonb; -- record.Rerun

-- Anyone may cancel and delete any number of jobs, so retention removes the entries of those who are not admins.
ALTER TABLE audit ADD expires boolean NOT NULL DEFAULT false;
CREATE INDEX expiring_audit ON audit (time) WHERE expires;
