package store

import (
	"context"
	"time"
)

// Upload is a resumable upload to a bucket. Request, Progress and Result are JSON, and the last two may be nil.
type Upload struct {
	Key, Bucket, Owner        string
	CreateTime                time.Time
	Received                  int64
	Request, Progress, Result []byte
}

const uploadColumns = `key, bucket, owner, create_time, received, request, progress, result`

func uploadFields(u *Upload) []any {
	return []any{&u.Key, &u.Bucket, &u.Owner, &u.CreateTime, &u.Received, &u.Request, &u.Progress, &u.Result}
}

// AddUpload stores a new upload, unless its owner has `limit` unfinished ones.
func (s *Store) AddUpload(ctx context.Context, u Upload, limit int) (added bool, err error) {
	result, err := s.bucketPool.Exec(ctx, `INSERT INTO uploads (key, bucket, owner, request) SELECT $1::text, $2::text, $3::text, $4::json
WHERE (SELECT count(*) FROM uploads WHERE owner = $3 AND result IS NULL) < $5`, u.Key, u.Bucket, u.Owner, u.Request, limit)
	return result.RowsAffected() == 1, err
}

// Upload reads one upload.
func (s *Store) Upload(ctx context.Context, key string) (u Upload, found bool, err error) {
	uploads, err := collect(ctx, s.bucketPool, uploadFields, `SELECT `+uploadColumns+` FROM uploads WHERE key = $1`, key)
	if err != nil || len(uploads) == 0 {
		return u, false, err
	}
	return uploads[0], true, nil
}

// UpdateUpload stores how far an upload has come.
func (s *Store) UpdateUpload(ctx context.Context, u Upload) (found bool, err error) {
	result, err := s.bucketPool.Exec(ctx, `UPDATE uploads SET received = $2, progress = $3, result = $4 WHERE key = $1`, u.Key, u.Received, u.Progress, u.Result)
	return result.RowsAffected() == 1, err
}

// DeleteUpload forgets an upload.
func (s *Store) DeleteUpload(ctx context.Context, key string) error {
	_, err := s.bucketPool.Exec(ctx, `DELETE FROM uploads WHERE key = $1`, key)
	return err
}

// UploadsBefore reads the oldest of the uploads that began before a time.
func (s *Store) UploadsBefore(ctx context.Context, before time.Time, limit int) ([]Upload, error) {
	return collect(ctx, s.bucketPool, uploadFields, `SELECT `+uploadColumns+` FROM uploads WHERE create_time < $1 ORDER BY create_time LIMIT $2`, before, limit)
}

// UnfinishedUploadBytes adds up what a bucket's unfinished uploads have received, but for those with some keys.
func (s *Store) UnfinishedUploadBytes(ctx context.Context, bucket string, except []string) (bytes int64, err error) {
	err = s.bucketPool.QueryRow(ctx, `SELECT coalesce(sum(received), 0)::bigint FROM uploads
WHERE bucket = $1 AND result IS NULL AND key <> ALL (coalesce($2::text[], '{}'))`, bucket, except).Scan(&bytes)
	return bytes, err
}

// StagingFolder is a folder in a bucket that may hold the files of unfinished uploads.
type StagingFolder struct {
	Bucket string
	Path   []byte
}

// NoteStagingFolder remembers a folder for the clean-up.
func (s *Store) NoteStagingFolder(ctx context.Context, f StagingFolder) error {
	_, err := s.bucketPool.Exec(ctx, noteStagingFolder, f.Bucket, f.Path)
	return err
}

// NoteStagingFolder remembers a folder for the clean-up, with the lock's other changes.
func (l *BucketLock) NoteStagingFolder(ctx context.Context, f StagingFolder) error {
	_, err := l.tx.Exec(ctx, noteStagingFolder, f.Bucket, f.Path)
	return err
}

const noteStagingFolder = `INSERT INTO staging_folders (bucket, path) VALUES ($1, $2) ON CONFLICT (bucket, path) DO UPDATE SET use_time = now()`

// StagingFolders lists the folders that were noted, and then forgets those that were last noted before a time.
func (s *Store) StagingFolders(ctx context.Context, forgetBefore time.Time) ([]StagingFolder, error) {
	fields := func(f *StagingFolder) []any { return []any{&f.Bucket, &f.Path} }
	return collect(ctx, s.bucketPool, fields, `WITH old AS (DELETE FROM staging_folders WHERE use_time < $1) SELECT bucket, path FROM staging_folders`, forgetBefore)
}
