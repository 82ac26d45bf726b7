package buckets

import (
	"context"
	"crypto/rand"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

const (
	// stagingName is the folder for unfinished uploads. It exists only while there are some, and the API never shows it.
	stagingName = model.StagingName
	// The files of simple and of resumable uploads begin with these.
	tempPrefix    = "temp-"
	sessionPrefix = "session-"
)

// staged is the file of an unfinished upload.
type staged struct {
	file *os.File
	// parent holds the staging folder, in which the file has this name. They are nil while the file has no name.
	parent, staging *folder
	name            string
}

// stage makes the file for a simple upload. Where it can, it makes one without a name, which no task sees and no crash leaves behind.
func (b *Bucket) stage(ctx context.Context, at *location) (*staged, error) {
	s := &staged{}
	if !b.service.namesAllFiles {
		file, _, err := at.folder().open(".", unix.O_TMPFILE|unix.O_WRONLY, 0o600)
		if err == nil {
			s.file = file
			return s, nil
		}
	}
	return s, s.create(ctx, b, at, tempPrefix+rand.Text())
}

func (s *staged) create(ctx context.Context, b *Bucket, at *location, name string) error {
	return s.place(ctx, b.service.store, b.name, at, name, func(staging *folder) (err error) {
		s.file, _, err = staging.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
		return err
	})
}

// folderNoter is the store, or a lock on it.
type folderNoter interface {
	NoteStagingFolder(context.Context, store.StagingFolder) error
}

// place gives the file a name in a staging folder. That is in the highest folder
// on the way to the location that the server can write to and rename from.
func (s *staged) place(ctx context.Context, noter folderNoter, bucket string, at *location, name string, put func(staging *folder) error) (err error) {
	for i, parent := range at.trail {
		if !parent.sharesMount(at.folder()) {
			continue
		}
		err = s.placeIn(parent, name, put)
		if isDenied(err) {
			continue
		}
		if err == nil && i > 0 {
			err = noter.NoteStagingFolder(ctx, store.StagingFolder{Bucket: bucket, Path: []byte(parent.path)})
		}
		return err
	}
	return err
}

func (s *staged) placeIn(parent *folder, name string, put func(staging *folder) error) (err error) {
	s.parent, err = parent.openFolder(".")
	if err != nil {
		return err
	}
	s.parent.path = parent.path
	// Another upload removes the folder whenever it leaves it empty.
	for range 100 * maxAttempts {
		s.staging, err = parent.makeFolder(stagingName, 0o700)
		if err == nil {
			err = put(s.staging)
			if err == nil {
				s.name = name
				return nil
			}
			s.staging.close()
		}
		if !isGone(err) {
			break
		}
	}
	_ = parent.rmdir(stagingName)
	s.parent.close()
	s.parent = nil
	s.staging = nil
	return err
}

// moveTo puts the file at a location. It fails with EEXIST if a file has appeared there.
func (s *staged) moveTo(ctx context.Context, c *change, at *location) error {
	if s.staging == nil && !at.exists() {
		return at.folder().link(s.file, at.base)
	}
	if s.staging == nil { // Only a rename can replace a file.
		name := tempPrefix + rand.Text()
		if err := s.place(ctx, c.lock, c.name, at, name, func(staging *folder) error { return staging.link(s.file, name) }); err != nil {
			return err
		}
	}
	err := s.staging.rename(s.name, at.folder(), at.base, at.exists())
	if errors.Is(err, unix.EXDEV) {
		return Conflict.errorf("%q has moved to another disk during the upload", at.path)
	}
	return err
}

// discard removes the file unless it has been moved, and the staging folder with its last file.
func (s *staged) discard() {
	if s.file != nil {
		_ = s.file.Close() // NFS keeps a removed file under another name for as long as it is open.
	}
	if s.staging != nil {
		_ = s.staging.unlink(s.name)
		_ = s.parent.rmdir(stagingName)
	}
	s.close()
}

func (s *staged) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
	if s.staging != nil {
		s.staging.close()
		s.parent.close()
	}
	*s = staged{}
}

// openStaging opens the staging folder in a folder of the bucket, without a file.
func (b *Bucket) openStaging(path string) (*staged, error) {
	parent, err := b.openFolder(path)
	if errors.Is(err, NoObject) {
		return nil, unix.ENOENT
	}
	if err != nil {
		return nil, err
	}
	staging, err := parent.openFolder(stagingName)
	if err != nil {
		parent.close()
		return nil, err
	}
	return &staged{parent: parent, staging: staging}, nil
}
