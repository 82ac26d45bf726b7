-- +goose Up

-- The Unix user whom the token's jobs run as on own nodes, or '' for none.
ALTER TABLE tokens ADD unix_user text NOT NULL DEFAULT '';
CREATE INDEX unix_user_tokens ON tokens (id) WHERE unix_user <> '';
