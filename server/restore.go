package server

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/internal/shared/remove"
	"github.com/candor-batch/candor/internal/shared/secretkey"
	"github.com/candor-batch/candor/store"
	"github.com/candor-batch/candor/store/localdb"
)

// Restore fills an empty data folder, and with a DatabaseURL an empty database, from a backup.
func Restore(ctx context.Context, c Config, path string, withoutKey bool) (err error) {
	backup, err := zip.OpenReader(path)
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	defer backup.Close()
	m, err := store.ReadManifest(backup)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	packed, _ := fs.ReadFile(backup, datadir.SecretKey) // A backup may be made without it.
	key := cmp.Or(c.SecretKey, string(packed))
	hasKey := secretkey.Key(key).Mark() == m.KeyMark
	if !hasKey && m.Secrets > 0 && !withoutKey {
		return fmt.Errorf("the backup has %d secrets, and not their key: set CANDOR_SECRET_KEY to it, or give --without-key and set them again", m.Secrets)
	}
	if len(contents(c.DataDir)) > 0 {
		return fmt.Errorf("%s is not empty; choose another --data-dir, or remove all from it but the folder %s, which no backup holds", c.DataDir, datadir.Buckets)
	}
	unlock, err := c.DataDir.Lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	defer func() {
		if err != nil { // The restore can then be tried again.
			for _, entry := range contents(c.DataDir) {
				err = errors.Join(err, remove.Tree(c.DataDir.Path(entry.Name())))
			}
		}
	}()
	if c.DatabaseURL == "" {
		postgres, startErr := localdb.Start(ctx, c.DataDir.Path(datadir.Postgres), localdb.Options{ExitWithCaller: true})
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, postgres.Stop()) }()
		c.DatabaseURL = postgres.URL()
	}
	if key != "" {
		if err := c.DataDir.Write(datadir.SecretKey, key); err != nil {
			return err
		}
	}
	return store.Restore(ctx, c.DatabaseURL, backup, hasKey)
}

// contents lists a folder's entries, except those that a new file system already has, and the buckets.
// A backup does not hold those, so they stay as they are.
func contents(folder datadir.Dir) []os.DirEntry {
	entries, _ := os.ReadDir(string(folder)) // It need not exist.
	return slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == "lost+found" || e.Name() == datadir.Buckets })
}
