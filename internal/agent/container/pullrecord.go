package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// maxPublicImages is how many of a repository's latest public images are remembered.
const maxPublicImages = 32

// PullRecord remembers what registries have let this node's tasks pull. It decides who may
// run the node's copy of an image while its registry cannot be asked.
type PullRecord struct {
	path string

	mu           sync.Mutex
	loaded       fs.FileInfo // of the file that repositories was read from
	repositories map[string]repositoryRecord
}

type repositoryRecord struct {
	// Private is set once a pull has used credentials, or has been refused.
	Private bool `json:"private,omitempty"`
	// Projects are those whose last pull has worked.
	Projects []string `json:"projects,omitempty"`
	// Public has the ids of images that were pulled without credentials, and so are no secret.
	Public []string `json:"public,omitempty"`
}

// OpenPullRecord reads the record in a file, which need not exist.
func OpenPullRecord(path string) (*PullRecord, error) {
	r := &PullRecord{path: path}
	if err := r.load(); err != nil {
		return nil, err
	}
	return r, nil
}

// load reads the file again if it has been replaced. After an upgrade, several supervisors share it.
func (r *PullRecord) load() error {
	info, err := os.Stat(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	isKnown := err == nil && os.SameFile(info, r.loaded) && info.ModTime().Equal(r.loaded.ModTime()) && info.Size() == r.loaded.Size()
	if isKnown {
		return nil
	}
	text, err := os.ReadFile(r.path)
	if err != nil {
		return fmt.Errorf("read %s: %w", r.path, err)
	}
	var repositories map[string]repositoryRecord
	if err := json.Unmarshal(text, &repositories); err != nil {
		return fmt.Errorf("read %s: %w", r.path, err)
	}
	r.loaded = info
	r.repositories = repositories
	return nil
}

func (r *PullRecord) lookUp(repository string) repositoryRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	_ = r.load() // If that fails, what was read last still holds.
	return r.repositories[repository]
}

// admits reports whether a project may use an image without asking its registry.
func (r *PullRecord) admits(repository, id, project string) bool {
	known := r.lookUp(repository)
	return !known.Private || slices.Contains(known.Public, id) || slices.Contains(known.Projects, project)
}

// pulledAnonymously records that an image was pulled without credentials, so that any project may use it.
func (r *PullRecord) pulledAnonymously(repository, id string) error {
	return r.change(repository, func(known *repositoryRecord) {
		if !slices.Contains(known.Public, id) {
			known.Public = slices.Insert(known.Public, 0, id)
			known.Public = known.Public[:min(len(known.Public), maxPublicImages)]
		}
	})
}

// pulledWithLogin records that a project's credentials have worked. For an admin's job, project is empty.
func (r *PullRecord) pulledWithLogin(repository, project string) error {
	return r.change(repository, func(known *repositoryRecord) {
		known.Private = true
		if project != "" && !slices.Contains(known.Projects, project) {
			known.Projects = append(known.Projects, project)
		}
	})
}

// refused records that a repository's registry has turned a project away.
func (r *PullRecord) refused(repository, project string) error {
	return r.change(repository, func(known *repositoryRecord) {
		known.Private = true
		known.Projects = slices.DeleteFunc(known.Projects, func(other string) bool { return other == project })
	})
}

// change edits a repository's record. It updates the memory only after the file, so that an
// edit whose write has failed still counts as a change the next time.
func (r *PullRecord) change(repository string, edit func(*repositoryRecord)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	lock := flock.New(filepath.Dir(r.path), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the record of who may use images: %w", err)
	}
	defer lock.Close()
	if err := r.load(); err != nil {
		return err
	}
	before := r.repositories[repository]
	after := repositoryRecord{Private: before.Private, Projects: slices.Clone(before.Projects), Public: slices.Clone(before.Public)}
	edit(&after)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	repositories := map[string]repositoryRecord{}
	maps.Copy(repositories, r.repositories)
	repositories[repository] = after
	text, err := json.Marshal(repositories)
	if err != nil {
		return fmt.Errorf("encode who may use the images of %s: %w", repository, err)
	}
	if err := renameio.WriteFile(r.path, text, 0o600); err != nil {
		return fmt.Errorf("record who may use the images of %s: %w", repository, err)
	}
	r.repositories = repositories
	return nil
}
