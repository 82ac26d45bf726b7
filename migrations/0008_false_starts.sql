-- +goose Up

-- How often nodes have failed to start the task since it last used a retry.
ALTER TABLE attempts ADD false_starts int NOT NULL DEFAULT 0;
