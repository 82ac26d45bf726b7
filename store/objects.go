package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// ObjectFile is what is stored about one version of a file or folder in a bucket.
type ObjectFile struct {
	Bucket                    string
	Path                      []byte
	Inode, Mtime, Ctime, Size int64
	CRC32C                    *uint32
	MD5                       []byte
	Details                   []byte // JSON
	Leftover                  bool
}

const objectFileColumns = `bucket, path, inode, mtime, ctime, size, crc32c, md5, details, leftover`

func objectFileFields(f *ObjectFile) []any {
	return []any{&f.Bucket, &f.Path, &f.Inode, &f.Mtime, &f.Ctime, &f.Size, &f.CRC32C, &f.MD5, &f.Details, &f.Leftover}
}

func (f ObjectFile) values() []any {
	return []any{f.Bucket, f.Path, f.Inode, f.Mtime, f.Ctime, f.Size, f.CRC32C, f.MD5, f.Details, f.Leftover}
}

const (
	insertObjectFile = `INSERT INTO object_files AS old (` + objectFileColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) `
	upsertObjectFile = insertObjectFile + `ON CONFLICT (bucket, path, inode, mtime) DO UPDATE SET ctime = $5, size = $6, crc32c = $7, md5 = $8, leftover = $10, missing_since = NULL, `
	// isObjectFile picks a row unless it has been brought up to date since it was read.
	isObjectFile = `(bucket, path, inode, mtime, ctime) = ($1, $2, $3, $4, $5)`
	// commitLazily is for changes whose loss in a crash only means that a file is hashed or swept again.
	commitLazily = `SET LOCAL synchronous_commit = off`
)

// unlocked picks those rows for a condition that no BucketLock is changing. To wait for them could deadlock.
func unlocked(condition string) string {
	return `ctid = ANY (ARRAY(SELECT ctid FROM object_files WHERE ` + condition + ` FOR UPDATE SKIP LOCKED))`
}

// ObjectFiles reads the rows of some paths in a bucket.
func (s *Store) ObjectFiles(ctx context.Context, bucket string, paths []string) ([]ObjectFile, error) {
	return objectFiles(ctx, s.bucketPool, bucket, paths)
}

func objectFiles(ctx context.Context, q querier, bucket string, paths []string) ([]ObjectFile, error) {
	keys := make([][]byte, len(paths))
	for i, path := range paths {
		keys[i] = []byte(path)
	}
	// The join makes each path one look-up in the index, however few rows the planner expects.
	return collect(ctx, q, objectFileFields, `SELECT found.* FROM unnest($2::bytea[]) wanted,
LATERAL (SELECT `+objectFileColumns+` FROM object_files WHERE bucket = $1 AND path = wanted OFFSET 0) found`, bucket, keys)
}

// AnnounceObjectFile durably stores the row of a file that is about to be put at its path.
func (s *Store) AnnounceObjectFile(ctx context.Context, f ObjectFile) error {
	f.Ctime = 0
	_, err := s.bucketPool.Exec(ctx, insertObjectFile+`ON CONFLICT DO NOTHING`, f.values()...)
	return err
}

// SaveObjectHashes stores the hashes of files, and drops the rows of their earlier versions.
// A row keeps its details if the content is the same, since they may have been patched meanwhile.
func (s *Store) SaveObjectHashes(ctx context.Context, files []ObjectFile) error {
	var batch pgx.Batch
	batch.Queue(commitLazily)
	// In a deadlock, which takes a second to be detected, this gives way before a change of the bucket has to.
	batch.Queue(`SET LOCAL lock_timeout = '500ms'`)
	for _, f := range files {
		batch.Queue(upsertObjectFile+`details = CASE WHEN (old.size, old.crc32c) = ($6, $7) THEN old.details ELSE $9 END WHERE old.ctime <= $5`, f.values()...)
		batch.Queue(`DELETE FROM object_files WHERE `+unlocked(`bucket = $1 AND path = $2 AND ctime > 0 AND ctime < $3`), f.Bucket, f.Path, f.Ctime)
	}
	return s.bucketPool.SendBatch(ctx, &batch).Close()
}

// ObjectFilesAfter reads a page of all rows, or of the leftover folders, in the order of their keys.
func (s *Store) ObjectFilesAfter(ctx context.Context, after ObjectFile, onlyLeftovers bool, limit int) ([]ObjectFile, error) {
	filter := ""
	if onlyLeftovers {
		filter = " AND leftover"
	}
	return collect(ctx, s.bucketPool, objectFileFields, `SELECT `+objectFileColumns+` FROM object_files
WHERE (bucket, path, inode, mtime) > ($1, coalesce($2::bytea, ''), $3, $4)`+filter+` ORDER BY bucket, path, inode, mtime LIMIT $5`,
		after.Bucket, after.Path, after.Inode, after.Mtime, limit)
}

// SweepObjectFiles notes which rows have their files, and deletes those that have been without for longer than grace.
func (s *Store) SweepObjectFiles(ctx context.Context, present, missing []ObjectFile, grace time.Duration) error {
	var batch pgx.Batch
	batch.Queue(commitLazily)
	for _, f := range present {
		batch.Queue(`UPDATE object_files SET missing_since = NULL WHERE `+unlocked(`missing_since IS NOT NULL AND `+isObjectFile), f.values()[:5]...)
	}
	for _, f := range missing {
		batch.Queue(`DELETE FROM object_files WHERE `+unlocked(`missing_since < now() - $6::interval AND `+isObjectFile), append(f.values()[:5], grace)...)
		batch.Queue(`UPDATE object_files SET missing_since = now() WHERE `+unlocked(`missing_since IS NULL AND `+isObjectFile), f.values()[:5]...)
	}
	return s.bucketPool.SendBatch(ctx, &batch).Close()
}

// DropObjectFile deletes one row, unless it has been brought up to date.
func (s *Store) DropObjectFile(ctx context.Context, f ObjectFile) error {
	_, err := s.bucketPool.Exec(ctx, `DELETE FROM object_files WHERE `+isObjectFile, f.values()[:5]...)
	return err
}

// BucketLock keeps all other servers from changing a bucket. Its changes are stored by Commit.
type BucketLock struct {
	tx     pgx.Tx
	bucket string
	writes pgx.Batch
}

// LockBucket waits for a bucket's lock. The caller must Release it.
func (s *Store) LockBucket(ctx context.Context, bucket string) (*BucketLock, error) {
	// The timeout takes the lock from a server that has frozen.
	tx, err := s.bucketPool.BeginTx(ctx, pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '1min'; ` + commitLazily})
	if err != nil {
		return nil, err
	}
	lock := &BucketLock{tx: tx, bucket: bucket}
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('gs://' || $1, 0))`, bucket); err != nil {
		lock.Release(ctx)
		return nil, err
	}
	return lock, nil
}

// ObjectFiles reads the rows of some paths, without the changes that wait for Commit.
func (l *BucketLock) ObjectFiles(ctx context.Context, bucket string, paths []string) ([]ObjectFile, error) {
	return objectFiles(ctx, l.tx, bucket, paths)
}

// Forget deletes the rows of a path, but for those that uploads have announced.
func (l *BucketLock) Forget(path string) {
	l.writes.Queue(`DELETE FROM object_files WHERE bucket = $1 AND path = $2 AND ctime <> 0`, l.bucket, []byte(path))
}

// Save makes a row the one of its path.
func (l *BucketLock) Save(f ObjectFile) {
	l.Forget(string(f.Path))
	l.writes.Queue(upsertObjectFile+`details = $9`, f.values()...)
}

// RequireDurability makes Commit wait for the disk.
func (l *BucketLock) RequireDurability() {
	l.writes.Queue(`SET LOCAL synchronous_commit TO DEFAULT`)
}

// Commit stores the changes and gives up the lock.
func (l *BucketLock) Commit(ctx context.Context) error {
	if err := l.tx.SendBatch(ctx, &l.writes).Close(); err != nil {
		return err
	}
	return l.tx.Commit(ctx)
}

// Release gives up the lock, unless Commit has.
func (l *BucketLock) Release(ctx context.Context) {
	_ = l.tx.Rollback(ctx) // If this fails the connection is closed, which has the same effect.
}

// RunningSpecs reads the specs that mention a text, of the jobs that have tasks on nodes.
func (l *BucketLock) RunningSpecs(ctx context.Context, mention string) ([][]byte, error) {
	return collect(ctx, l.tx, whole[[]byte], `SELECT spec FROM job_states JOIN jobs ON number = job
WHERE state IN ('SCHEDULED', 'RUNNING', 'CANCELLATION_IN_PROGRESS', 'DELETION_IN_PROGRESS')
AND assigned + running > 0 AND position($1::bytea IN spec) > 0`, []byte(mention))
}
