-- +goose Up

-- A log that retention has emptied says so. This adds the notice to those that were emptied without one.
INSERT INTO logs (job, task, attempt, seq, runnable, stream, time, data)
SELECT j.number, 0, 0, -1, 0, 'notice', now(), convert_to(E'candor: earlier output was removed, because it was older than --log-retention\n', 'UTF8')
FROM jobs j JOIN job_states s ON s.job = j.number
WHERE NOT j.deleted AND s.next_task > 0 AND s.end_time <= (SELECT (value #>> '{}')::timestamptz FROM settings WHERE name = 'logs-expired');
