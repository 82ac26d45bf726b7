-- +goose Up

-- These are the signals and the new time limit that an attempt has had since its assignment.
ALTER TABLE attempts ADD amendments jsonb; -- record.Amendments
