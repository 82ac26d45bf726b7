-- +goose Up

-- The digests that the job's tasks run: model.Images.
ALTER TABLE job_states ADD images jsonb;
