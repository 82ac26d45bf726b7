package store

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
)

// A backup is a zip archive of a manifest, and of each table in the text form of COPY.
const (
	manifestFile = "manifest.json"
	tableSuffix  = ".copy"
)

// Manifest says what a backup holds.
type Manifest struct {
	Schema  int64     `json:"schema"`
	Time    time.Time `json:"time"`
	Secrets int       `json:"secrets"`
	KeyMark string    `json:"keyMark"`
	Tables  []string  `json:"tables"`
	// Sequences have the last value that each has given.
	Sequences map[string]int64 `json:"sequences"`
}

// Backup writes the database as it stands at one moment, and holds up no writer.
func (s *Store) Backup(ctx context.Context, to io.Writer) error {
	return s.snapshot(ctx, func(tx pgx.Tx) error {
		var m Manifest
		err := tx.QueryRow(ctx, `SELECT (SELECT max(version_id) FROM goose_db_version), now(), (SELECT count(*) FROM secrets),
	coalesce((SELECT value #>> '{}' FROM settings WHERE name = 'key-mark'), ''),
	ARRAY(SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema() AND tablename NOT LIKE 'goose%' ORDER BY 1),
	(SELECT json_object_agg(sequencename, last_value) FROM pg_sequences WHERE schemaname = current_schema() AND last_value > 0 AND sequencename NOT LIKE 'goose%')`).
			Scan(&m.Schema, &m.Time, &m.Secrets, &m.KeyMark, &m.Tables, &m.Sequences)
		if err != nil {
			return err
		}
		archive := zip.NewWriter(to)
		for _, table := range m.Tables {
			if err := backUpTable(ctx, tx, archive, table); err != nil {
				return fmt.Errorf("back up %s: %w", table, err)
			}
		}
		file, err := archive.Create(manifestFile)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(file).Encode(m); err != nil {
			return err
		}
		return archive.Close()
	})
}

func backUpTable(ctx context.Context, tx pgx.Tx, archive *zip.Writer, table string) error {
	file, err := archive.Create(table + tableSuffix)
	if err != nil {
		return err
	}
	_, err = tx.Conn().PgConn().CopyTo(ctx, file, `COPY `+copied(table)+` TO STDOUT`)
	return err
}

// copied leaves out the leader's address, whose token must not outlive the database.
func copied(table string) string {
	if table == "settings" {
		return `(SELECT * FROM settings WHERE name <> '` + leaderSetting + `')`
	}
	return pgx.Identifier{table}.Sanitize()
}

// ReadManifest checks that an archive is a backup.
func ReadManifest(backup fs.FS) (m Manifest, err error) {
	text, err := fs.ReadFile(backup, manifestFile)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	if err != nil || m.Schema < 1 {
		return m, errors.Join(errors.New("it is not a backup of Candor's"), err)
	}
	return m, nil
}

// Restore fills an empty database, with all of a backup or none. It keeps the backup's
// schema, which the next Open brings up to date. Without the backup's key, the next server's becomes the database's.
func Restore(ctx context.Context, url string, backup fs.FS, hasKey bool) (err error) {
	m, err := ReadManifest(backup)
	if err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	var tables int
	if err := conn.QueryRow(ctx, `SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()`).Scan(&tables); err != nil || tables > 0 {
		return errors.Join(errors.New("a backup is restored only into an empty database"), err)
	}
	defer func() {
		// Otherwise a server would start on what is left, and a second restore would be refused.
		if err != nil {
			_ = conn.Close(ctx)
			err = errors.Join(err, dropTables(context.WithoutCancel(ctx), url))
		}
	}()
	if err := migrate(ctx, *conn.Config(), m.Schema); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		for _, table := range m.Tables {
			if err := restoreTable(ctx, tx, backup, table); err != nil {
				return fmt.Errorf("restore %s: %w", table, err)
			}
		}
		if _, err := tx.Exec(ctx, `DELETE FROM settings WHERE name = 'key-mark' AND NOT $1`, hasKey); err != nil {
			return err
		}
		// Without its agent's id, a node can be taken over by a new agent of that name. As it has
		// "left", the tasks that it turns out not to hold are requeued, and use no retry.
		_, err := tx.Exec(ctx, `WITH nodes AS (UPDATE nodes SET record = record || '{"agentId": "", "left": true}')
SELECT setval(quote_ident(key), value::bigint) FROM json_each_text($1)`, m.Sequences)
		return err
	})
}

func dropTables(ctx context.Context, url string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `DO $$ DECLARE name text; BEGIN
FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema() LOOP EXECUTE format('DROP TABLE %I', name); END LOOP; END $$`)
	return errors.Join(err, conn.Close(ctx))
}

func restoreTable(ctx context.Context, tx pgx.Tx, backup fs.FS, table string) error {
	file, err := backup.Open(table + tableSuffix)
	if err != nil {
		return err
	}
	defer file.Close()
	name := pgx.Identifier{table}.Sanitize()
	// The migrations may have put rows there.
	if _, err := tx.Exec(ctx, `DELETE FROM `+name); err != nil {
		return err
	}
	_, err = tx.Conn().PgConn().CopyFrom(ctx, file, `COPY `+name+` FROM STDIN`)
	return err
}
