package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// maxPublicImages is how many of a repository's latest public images are remembered.
const maxPublicImages = 32

// PullRecord remembers what registries have let this node's tasks pull. It decides who may
// run the node's copy of an image while its registry cannot be asked.
type PullRecord struct {
	path string

	mu           sync.Mutex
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
	r := &PullRecord{path: path, repositories: map[string]repositoryRecord{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	if err := json.Unmarshal(text, &r.repositories); err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return r, nil
}

func (r *PullRecord) lookUp(repository string) repositoryRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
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
	before := r.repositories[repository]
	after := repositoryRecord{Private: before.Private, Projects: slices.Clone(before.Projects), Public: slices.Clone(before.Public)}
	edit(&after)
	if reflect.DeepEqual(before, after) {
		return nil
	}
	repositories := maps.Clone(r.repositories)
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
