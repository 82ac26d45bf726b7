package container

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
)

// PullRecord remembers which projects have pulled from the repositories that need credentials.
// It decides who may run the node's copy of an image while its registry cannot be asked.
type PullRecord struct {
	path string

	mu sync.Mutex
	// private lists, for each such repository, the projects whose last pull from it worked.
	private map[string][]string
}

// OpenPullRecord reads the record in a file, which need not exist.
func OpenPullRecord(path string) (*PullRecord, error) {
	r := &PullRecord{path: path, private: map[string][]string{}}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &r.private)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return r, nil
}

// admits reports whether a project may use a repository's images without asking its registry.
func (r *PullRecord) admits(repository, project string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	projects, isPrivate := r.private[repository]
	return !isPrivate || slices.Contains(projects, project)
}

// markPrivate notes that a repository has been pulled from with credentials.
func (r *PullRecord) markPrivate(repository string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, isPrivate := r.private[repository]; isPrivate {
		return nil
	}
	return r.save(repository, []string{})
}

// grant notes that a project has pulled from a repository.
func (r *PullRecord) grant(repository, project string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	projects, isPrivate := r.private[repository]
	if !isPrivate || slices.Contains(projects, project) {
		return nil
	}
	return r.save(repository, append(slices.Clone(projects), project))
}

// revoke notes that a repository's registry has refused a project.
func (r *PullRecord) revoke(repository, project string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(r.private[repository]), func(other string) bool { return other == project })
	return r.save(repository, others)
}

// save changes an entry on disk first, so that a failed write is tried again.
func (r *PullRecord) save(repository string, projects []string) error {
	private := maps.Clone(r.private)
	private[repository] = projects
	text, err := json.Marshal(private)
	if err == nil {
		err = renameio.WriteFile(r.path, text, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record who may use the images of %s: %w", repository, err)
	}
	r.private = private
	return nil
}
