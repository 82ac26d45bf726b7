-- +goose Up

-- The time in the queue of a job that was run again counts from this moment.
ALTER TABLE job_states ADD reopen_time timestamptz;
