-- +goose Up

-- It is null for an attempt that holds just what its job asks for each task.
ALTER TABLE attempts ADD reserved jsonb; -- model.Resources

-- The three tables of usage are only ever added to. Neither a deletion nor retention touches them.

-- What the records of one job share.
CREATE TABLE usage_jobs (
    number      bigint PRIMARY KEY,
    project     text COLLATE "C" NOT NULL,
    location    text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    owner       text COLLATE "C" NOT NULL,
    create_time timestamptz NOT NULL,
    labels      jsonb NOT NULL,
    demand      jsonb NOT NULL -- the part of model.Demand that describes a run
);

-- One row for each attempt that has ended. It repeats what reports group by, so that they need no join.
CREATE TABLE usage_attempts (
    start_time  timestamptz NOT NULL,
    end_time    timestamptz NOT NULL,
    seconds     float8 NOT NULL,
    cpus        float8 NOT NULL,
    memory_mib  float8 NOT NULL,
    cpu_used    float8 NOT NULL, -- in seconds
    job         bigint NOT NULL,
    peak_memory bigint NOT NULL, -- in bytes
    task        int NOT NULL,
    attempt     int NOT NULL,
    devices     text COLLATE "C" NOT NULL, -- counts by resource as JSON, or empty
    owner       text COLLATE "C" NOT NULL,
    project     text COLLATE "C" NOT NULL,
    queue       text COLLATE "C" NOT NULL,
    pool        text COLLATE "C" NOT NULL,
    labels      jsonb, -- null if the job has too many tasks to repeat them for each
    node        text NOT NULL,
    state       text NOT NULL,
    outcome     jsonb -- null for a success
);

-- One row for each VM that is gone.
CREATE TABLE usage_vms (
    start_time   timestamptz NOT NULL,
    end_time     timestamptz NOT NULL,
    job          bigint NOT NULL,
    name         text COLLATE "C" NOT NULL,
    machine_type text COLLATE "C" NOT NULL,
    queue        text COLLATE "C" NOT NULL,
    pool         text COLLATE "C" NOT NULL
);
CREATE INDEX usage_vms_by_end ON usage_vms (end_time);

-- These are set for a VM of a job: the queue when it is ordered, and the time when the cloud has made it.
ALTER TABLE machines ADD queue text, ADD create_time timestamptz;
UPDATE machines m SET queue = j.queue, create_time = CASE WHEN m.record ? 'instanceId' THEN
    coalesce((SELECT min(time) FROM node_changes WHERE node = m.name), now()) END
FROM jobs j WHERE j.number = m.job AND m.record ? 'shape';

ALTER TABLE nodes ADD join_time timestamptz NOT NULL DEFAULT now();
UPDATE nodes n SET join_time = least(join_time, (SELECT min(time) FROM node_changes WHERE node = n.name));

INSERT INTO usage_jobs
SELECT number, project, location, id, owner, create_time,
    (SELECT coalesce(jsonb_object_agg(split_part(substr(term, 5), '=', 1), substr(term, strpos(term, '=') + 1)), '{}')
        FROM unnest(labels) term WHERE starts_with(term, 'job:')),
    jsonb_strip_nulls(jsonb_build_object(
        'perTask', demand->'perTask', 'defaults', demand->'defaults', 'taskCount', demand->'taskCount', 'parallelism', demand->'parallelism',
        'tasksPerNode', demand->'tasksPerNode', 'priority', demand->'priority', 'gang', demand->'gang', 'maxRunDuration', demand->'maxRunDuration',
        'slurm', (demand->'slurm') - '{command,comment,workDir,submitDir,submitHost,input,output,error}'::text[]))
FROM jobs WHERE number IN (SELECT job FROM attempts UNION SELECT job FROM machines);

INSERT INTO usage_attempts
SELECT coalesce(a.start_time, a.end_time), a.end_time, date_part('epoch', a.end_time - coalesce(a.start_time, a.end_time)),
    coalesce((j.demand #> '{perTask,cpuMilli}')::float8 / 1000, 0), coalesce((j.demand #> '{perTask,memoryMib}')::float8, 0),
    coalesce(rtrim(coalesce(a.outcome->'usage', last.usage)->>'cpuTime', 's')::float8, 0),
    a.job, coalesce((coalesce(a.outcome->'usage', last.usage)->'peakMemoryBytes')::bigint, 0), a.task, a.number,
    coalesce(j.demand #>> '{perTask,devices}', ''), j.owner, j.project, j.queue, coalesce(j.demand->>'pool', ''),
    CASE WHEN pg_column_size(u.labels) * (j.demand->'taskCount')::bigint <= 65536 THEN u.labels END,
    a.node, coalesce(nullif(a.ended_as, ''), a.state), nullif(a.outcome - '{usage,detail,runnableName}'::text[], '{"exitCode": 0}')
FROM attempts a JOIN jobs j ON j.number = a.job JOIN usage_jobs u ON u.number = a.job
    LEFT JOIN attempt_usage last ON (last.job, last.task, last.attempt) = (a.job, a.task, a.number)
WHERE a.end_time IS NOT NULL AND (a.start_time IS NOT NULL OR NOT a.outcome ? 'stopped')
ORDER BY a.job, a.task, a.number;

ALTER TABLE usage_attempts ADD PRIMARY KEY (job, task, attempt);
-- Rows arrive in the order of time, so this index finds a period at almost no cost for each row.
CREATE INDEX usage_attempts_by_time ON usage_attempts USING brin (end_time, start_time) WITH (autosummarize = on);
