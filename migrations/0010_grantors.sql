-- +goose Up

-- Where the rights of the job's submitter came from: model.Grantor.
ALTER TABLE jobs ADD grantor bigint NOT NULL DEFAULT 0;
CREATE INDEX tokens_by_user ON tokens (username);
CREATE INDEX admin_tokens ON tokens (id) WHERE role = 'admin' AND project = '';

-- The grantor matters to sbatch jobs, whose tasks have tokens, and to admins' jobs. Each such job
-- is tied to the newest token of its owner's that could have submitted it, or to the first admin.
UPDATE jobs j SET grantor = CASE
    WHEN j.owner = 'admin' AND NOT j.demand @> '{"confined": true}' THEN -1
    ELSE coalesce((
        SELECT max(t.id) FROM tokens t
        WHERE t.username = j.owner AND (t.expire_time IS NULL OR t.expire_time > now())
            AND (t.role = 'admin' AND t.project = ''
                OR j.demand @> '{"confined": true}' AND t.role IN ('submitter', 'admin') AND t.project IN ('', j.project))
    ), 0)
END
WHERE NOT j.deleted AND (j.demand->'slurm' IS NOT NULL OR j.owner <> 'admin' AND NOT j.demand @> '{"confined": true}');
