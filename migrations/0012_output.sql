-- +goose Up

-- Nothing here reads or rewrites the rows of a large table.

ALTER TABLE logs
    ADD unpacked_size int, -- set if data is compressed with zstd
    ADD is_gap boolean NOT NULL DEFAULT false; -- the row is a notice in the place of missing output

-- Where this is set, data is null. It holds the same numbers as little-endian doubles, compressed with zstd.
ALTER TABLE samples ADD packed bytea;
ALTER TABLE samples ALTER packed SET STORAGE EXTERNAL;

-- The bytes that the logs, samples, steps and task events of each job and each project take.
-- Room is left in each page, so that the frequent updates stay within the page.
CREATE TABLE job_output (
    job     bigint PRIMARY KEY,
    project text COLLATE "C" NOT NULL,
    bytes   bigint NOT NULL
) WITH (fillfactor = 80);

CREATE TABLE project_output (
    project text COLLATE "C" PRIMARY KEY,
    bytes   bigint NOT NULL
) WITH (fillfactor = 20);

-- This table has one row.
CREATE TABLE output_state (
    id        int PRIMARY KEY DEFAULT 1,
    uncounted bigint NOT NULL,           -- the output of jobs up to this number is still to be counted
    peak      bigint NOT NULL DEFAULT 0, -- the most bytes that all projects had together before a removal
    flushes   bigint NOT NULL DEFAULT 0  -- changed only to give a commit something to flush
);
INSERT INTO output_state (uncounted) SELECT coalesce(max(number), 0) FROM jobs;
