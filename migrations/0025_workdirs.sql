-- +goose Up

-- A copy of candor.workdir, by which the uploads that no job needs are found.
ALTER TABLE jobs ADD COLUMN workdir text COLLATE "C";
CREATE INDEX jobs_by_workdir ON jobs (workdir) WHERE workdir IS NOT NULL AND NOT deleted;
