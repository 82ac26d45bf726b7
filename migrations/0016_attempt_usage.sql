-- +goose Up

-- What an attempt had used when its node last said so. The outcome has the final figures.
-- This is no column of attempts, because the engine would then wait for the writer of output.
CREATE TABLE attempt_usage (
    job     bigint NOT NULL,
    task    int NOT NULL,
    attempt int NOT NULL,
    seq     int NOT NULL, -- of the report, so that a repeated one undoes no later one
    usage   jsonb NOT NULL, -- model.Usage
    PRIMARY KEY (job, task, attempt)
);
