-- +goose Up

-- The jobs that are gone, and whose outputs may still be in their project's bucket.
CREATE TABLE output_purges (
    uid      text PRIMARY KEY,
    project  text NOT NULL,
    due_time timestamptz NOT NULL DEFAULT now(),
    emptied  boolean NOT NULL DEFAULT false -- The folder was removed once, and is looked for once more.
);
CREATE INDEX output_purges_by_time ON output_purges (due_time);
