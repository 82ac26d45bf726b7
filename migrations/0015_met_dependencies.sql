-- +goose Up

-- These are the jobs that this one no longer waits for. They may have been run again since.
ALTER TABLE job_states ADD met bigint[];
