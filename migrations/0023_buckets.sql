-- +goose Up

-- What a file cannot say about the object that it is. A row counts only while its file has this size and mtime.
-- A path has a second row while an upload is about to replace its file.
CREATE TABLE object_files (
    bucket        text COLLATE "C" NOT NULL,
    path          bytea NOT NULL, -- that of a folder ends in a slash
    inode         bigint NOT NULL,
    mtime         bigint NOT NULL, -- in nanoseconds
    ctime         bigint NOT NULL, -- 0 until the file is at this path
    size          bigint NOT NULL,
    crc32c        bigint,
    md5           bytea,
    details       json NOT NULL,
    leftover      boolean NOT NULL, -- The folder has lost its last object, but is still there.
    missing_since timestamptz,
    PRIMARY KEY (bucket, path, inode, mtime)
);
CREATE INDEX leftover_folders ON object_files (bucket, path, inode, mtime) WHERE leftover;

CREATE TABLE uploads (
    key         text COLLATE "C" PRIMARY KEY, -- a hash of the secret id
    bucket      text NOT NULL,
    owner       text NOT NULL,
    create_time timestamptz NOT NULL DEFAULT now(),
    request     json NOT NULL,
    received    bigint NOT NULL DEFAULT 0,
    progress    json,
    result      json
);
CREATE INDEX open_uploads_by_owner ON uploads (owner) WHERE result IS NULL;
CREATE INDEX open_uploads_by_bucket ON uploads (bucket) WHERE result IS NULL;
CREATE INDEX uploads_by_age ON uploads (create_time);

-- The folders, other than a bucket's own, in which uploads have been staged.
CREATE TABLE staging_folders (
    bucket   text COLLATE "C" NOT NULL,
    path     bytea NOT NULL,
    use_time timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bucket, path)
);
