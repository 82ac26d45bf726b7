// Package buckets keeps Cloud Storage's objects as plain files in folders.
//
// The file is the truth about an object: its content, and through its ctime its generation. Metadata and
// hashes are rows in Postgres that count only while the file is unchanged. Unlike extended attributes, rows
// work on every file system and for files that the server may only read, and unlike sidecars tasks never see them.
package buckets

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/store"
)

// Config says which folders a Service serves.
type Config struct {
	Store *store.Store
	// Folders are by BUCKET or BUCKET/DIR. The longest key that covers an object is used.
	Folders map[string]string
	// StorageDir holds the projects' own buckets.
	StorageDir string
	// Private files and folders are never served, even if a bucket's folder holds them.
	Private []string
	// Reserve is how many bytes of each disk uploads leave free. 0 is the default of logs.NewDisk.
	Reserve int64
	// Quota returns how many bytes a project's own bucket may hold, or 0 for any number. It may be nil.
	Quota  func(ctx context.Context, project string) (int64, error)
	Logger *slog.Logger
}

// Service knows the buckets of one server.
type Service struct {
	config   Config
	store    *store.Store
	mappings map[string][]mapping // by bucket, each with the longest prefix first
	storage  atomic.Pointer[mapping]

	gates          sync.Map            // a *gates for each bucket
	connections    *semaphore.Weighted // the database connections that hold or wait for locks
	hashing        singleflight.Group
	hashers        *semaphore.Weighted
	hashShares     sync.Map // a *semaphore.Weighted for each view
	claims         claims
	usage          usage
	index          index
	maxOpenUploads int
	// namesAllFiles makes tests stage uploads as on NFS, which has no files without names.
	namesAllFiles bool
}

// mapping is a folder that stands for a bucket, or for a folder in it.
type mapping struct {
	prefix string // "" or a path in the bucket
	dir    string // absolute, and without links
	alias  string // the same folder as the operator has named it
	// private says that the folder lies in Candor's data folder, so that nothing of it is served.
	private bool
}

// New checks the mappings. It makes no folder.
func New(config Config) (*Service, error) {
	s := &Service{
		config:         config,
		store:          config.Store,
		mappings:       map[string][]mapping{},
		connections:    semaphore.NewWeighted(maxLockConnections),
		hashers:        semaphore.NewWeighted(maxHashers),
		maxOpenUploads: MaxOpenUploads,
	}
	if config.Logger == nil {
		s.config.Logger = slog.Default()
	}
	for key, dir := range config.Folders {
		if err := s.addMapping(key, dir); err != nil {
			return nil, fmt.Errorf("map the bucket %s: %w", key, err)
		}
	}
	for _, mappings := range s.mappings {
		slices.SortFunc(mappings, func(a, b mapping) int { return len(b.prefix) - len(a.prefix) })
	}
	return s, nil
}

func (s *Service) addMapping(key, dir string) error {
	key = model.TrimBucketURL(key)
	if slices.Contains(strings.Split(key, "/"), "..") || checkName(path.Clean(key)) != nil {
		return fmt.Errorf("%q is not BUCKET or BUCKET/DIR", key)
	}
	bucket, prefix, _ := strings.Cut(path.Clean(key), "/")
	m, err := newMapping(prefix, dir)
	if err != nil {
		return err
	}
	m.private = s.isPrivate(m.dir)
	for _, other := range s.mappings[bucket] {
		if other.prefix == prefix && other.dir != m.dir {
			return fmt.Errorf("it is mapped to both %s and %s", other.dir, m.dir)
		}
	}
	s.mappings[bucket] = append(s.mappings[bucket], m)
	return nil
}

func newMapping(prefix, dir string) (mapping, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() || dir == "" {
		return mapping{}, fmt.Errorf("%q is not a folder", dir)
	}
	alias, err := filepath.Abs(dir)
	if err != nil {
		return mapping{}, err
	}
	resolved, err := filepath.EvalSymlinks(alias)
	return mapping{prefix: prefix, dir: resolved, alias: alias}, err
}

// Names lists the buckets that are mapped to folders. Each project has its own besides.
func (s *Service) Names() []string { return slices.Sorted(maps.Keys(s.mappings)) }

// Bucket is a view of one bucket that is limited to some of its folders. It holds nothing open.
type Bucket struct {
	service  *Service
	name     string
	mappings []mapping
	parts    []string
	private  []fileID
}

// wholeBucket is the parts of a view without limits.
var wholeBucket = []string{""}

// Bucket opens a view of some folders in a bucket, where "" is all of it. It makes a project's own bucket on first use.
func (s *Service) Bucket(name string, parts []string) (*Bucket, error) {
	return s.view(name, parts, true)
}

func (s *Service) view(name string, parts []string, create bool) (*Bucket, error) {
	b := &Bucket{service: s, name: name, mappings: s.mappings[name], parts: parts}
	_, isProjects := model.ProjectOfBucket(name)
	_, isMapped := b.mappingOf("")
	if isProjects && !isMapped && s.config.StorageDir != "" {
		m, err := s.projectMapping(name, create)
		if errors.Is(err, unix.EROFS) || errors.Is(err, os.ErrPermission) {
			return nil, Forbidden.errorf("the server may not make the folder of the bucket %s; an admin must give it a --storage-dir that it can write to", name)
		}
		if err != nil {
			return nil, fmt.Errorf("open the folder of the bucket %s: %w", name, err)
		}
		b.mappings = append(slices.Clip(b.mappings), m)
	}
	if len(b.mappings) == 0 {
		return nil, NoBucket.errorf("the bucket %.200q does not exist; an admin maps buckets to folders with serve --bucket", name)
	}
	_, _ = s.storageDir(create) // It has to exist in order to be kept out of a bucket whose folder holds it.
	for _, private := range append(slices.Clip(s.config.Private), s.config.StorageDir) {
		var stat unix.Stat_t
		if unix.Stat(private, &stat) == nil {
			b.private = append(b.private, idOf(&stat))
		}
	}
	return b, nil
}

func (s *Service) projectMapping(bucket string, create bool) (mapping, error) {
	storage, err := s.storageDir(create)
	if err != nil {
		return mapping{}, err
	}
	m := mapping{dir: filepath.Join(storage.dir, bucket), alias: filepath.Join(storage.alias, bucket)}
	if _, err := os.Lstat(m.dir); err == nil || !create {
		return m, err
	}
	parent, err := openRoot(storage.dir, "")
	if err != nil {
		return m, err
	}
	defer parent.close()
	made, err := parent.makeFolder(bucket, inheritedMode(parent))
	if err != nil {
		return m, err
	}
	made.close()
	return m, parent.sync()
}

// storageDir follows the operator's links to the storage dir just once, so that none counts which a task makes later.
func (s *Service) storageDir(create bool) (mapping, error) {
	if known := s.storage.Load(); known != nil {
		return *known, nil
	}
	if create {
		if err := os.MkdirAll(s.config.StorageDir, 0o700); err != nil {
			return mapping{}, err
		}
	}
	m, err := newMapping("", s.config.StorageDir)
	if err == nil {
		s.storage.Store(&m)
	}
	return m, err
}

// isPrivate reports whether a folder lies in one of Candor's own.
func (s *Service) isPrivate(dir string) bool {
	return slices.ContainsFunc(s.config.Private, func(private string) bool {
		m, err := newMapping("", private)
		return err == nil && isWithin(dir, m.dir)
	})
}

// Name is the bucket's name.
func (b *Bucket) Name() string { return b.name }

// allows reports whether a path lies in one of the view's parts.
func (b *Bucket) allows(path string) bool {
	return slices.ContainsFunc(b.parts, func(part string) bool { return isWithin(path, part) })
}

// leadsToAllowed is like allows, but also holds for the folders above a part.
func (b *Bucket) leadsToAllowed(path string) bool {
	return b.allows(path) || slices.ContainsFunc(b.parts, func(part string) bool { return isWithin(part, path) })
}

// checkAllowed refuses a name that is not valid, or that lies outside the view.
func (b *Bucket) checkAllowed(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if !b.allows(name) {
		return Forbidden.errorf("%q is outside the folders that allow.buckets opens in the bucket %s", name, b.name)
	}
	return nil
}

func (b *Bucket) mappingOf(path string) (mapping, bool) {
	for _, m := range b.mappings {
		if isWithin(path, m.prefix) {
			return m, true
		}
	}
	return mapping{}, false
}

// leadsToMapping reports whether a path is that of a mapping, or of a folder above one.
func (b *Bucket) leadsToMapping(path string) bool {
	return slices.ContainsFunc(b.mappings, func(m mapping) bool { return isWithin(m.prefix, path) })
}

// isWithin reports whether a clean path is dir or lies below it.
func isWithin(path, dir string) bool {
	_, ok := below(path, dir)
	return ok
}

// below returns a clean path relative to dir, which is "" for dir itself.
func below(path, dir string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, dir)
	if !ok || dir == "" || dir == "/" || rest == "" {
		return rest, ok
	}
	return strings.CutPrefix(rest, "/")
}
