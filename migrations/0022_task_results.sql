-- +goose Up

-- This is how many of the task's earlier attempts were taken back before they began.
ALTER TABLE attempts ADD unstarted int NOT NULL DEFAULT 0;

-- These take the place of a deleted job's attempts, for the jobs that wait for its single tasks.
-- They stay null if the whole job has succeeded.
ALTER TABLE job_states ADD succeeded_tasks int[], ADD failed_tasks int[];
