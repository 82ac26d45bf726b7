-- +goose Up

-- This index gives the projects, queues and owners that jobs have, without a look at each job.
CREATE INDEX jobs_by_queue_and_owner ON jobs (project, queue, owner) WHERE NOT deleted;
