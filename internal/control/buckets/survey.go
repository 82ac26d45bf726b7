package buckets

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/candor-batch/candor/internal/control/logs"
)

// StorageKey stands for the storage folder in a survey, whose other keys are BUCKET or BUCKET/DIR.
const StorageKey = ""

// FolderState is what a server sees of one of its folders.
type FolderState struct {
	Dir string `json:"dir"`
	// Fault says why nothing of the folder can be served.
	Fault      string `json:"fault,omitempty"`
	IsReadOnly bool   `json:"isReadOnly,omitempty"`
	IsEmpty    bool   `json:"isEmpty,omitempty"`
	// LacksRoom says that its disk is down to the reserve.
	LacksRoom bool `json:"lacksRoom,omitempty"`
	HasMark   bool `json:"hasMark,omitempty"`
	// Digest is of the folder's time and entries. It tells folders apart that no server can mark.
	Digest string `json:"digest,omitempty"`
}

// roots returns all of the server's folders by key.
func (s *Service) roots() map[string]mapping {
	roots := map[string]mapping{}
	if s.config.StorageDir != "" {
		resolved, _ := newMapping("", s.config.StorageDir) // Opening it shows what is wrong.
		roots[StorageKey] = mapping{dir: cmp.Or(resolved.dir, s.config.StorageDir), alias: s.config.StorageDir}
	}
	for bucket, mappings := range s.mappings {
		for _, m := range mappings {
			roots[path.Join(bucket, m.prefix)] = m
		}
	}
	return roots
}

// Mark puts a file in each folder that takes one, for other servers to look for. The files
// pass for unfinished uploads, so no list shows them, and those that a crash leaves are removed.
func (s *Service) Mark() (mark string, remove func()) {
	_ = os.MkdirAll(s.config.StorageDir, 0o700) // Survey reports a failure.
	mark = rand.Text()
	var files []*staged
	for key, m := range s.roots() {
		root, err := openRoot(m.dir, m.prefix)
		if err != nil {
			continue
		}
		file, name := &staged{}, markName(mark, key)
		_ = file.placeIn(root, name, func(staging *folder) (err error) { // A folder that takes no mark is compared by its digest.
			file.file, _, err = staging.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
			return err
		})
		files = append(files, file)
		root.close()
	}
	return mark, func() {
		for _, file := range files {
			file.discard()
		}
	}
}

// markName differs between keys, so that two servers which have their folders the other way round do not agree.
func markName(mark, key string) string {
	return fmt.Sprintf("%s%x", tempPrefix, sha256.Sum256([]byte(mark+key)))
}

// Survey looks at each of the server's folders, and for a mark in it.
func (s *Service) Survey(mark string) map[string]FolderState {
	states := map[string]FolderState{}
	for key, m := range s.roots() {
		if key == StorageKey && isAbsent(m.alias) {
			states[key] = s.surveyUnmade(m.alias)
		} else {
			states[key] = s.survey(m, markName(mark, key))
		}
	}
	return states
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// surveyUnmade judges a folder that is made on first use by the one in which it will be.
func (s *Service) surveyUnmade(dir string) FolderState {
	parent := filepath.Dir(dir)
	for isAbsent(parent) && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
	}
	return FolderState{Dir: dir, IsEmpty: true, IsReadOnly: unix.Access(parent, unix.W_OK) != nil, LacksRoom: s.lacksRoom(parent)}
}

func (s *Service) survey(m mapping, markName string) FolderState {
	state := FolderState{Dir: m.alias}
	if m.private {
		state.Fault = "it lies among Candor's own files, which are never served"
		return state
	}
	root, err := openRoot(m.dir, m.prefix)
	if err != nil {
		state.Fault = cmp.Or(errors.Unwrap(err), err).Error()
		return state
	}
	defer root.close()
	state.IsReadOnly = root.permitted(func() error { return unix.Faccessat(root.fd(), ".", unix.W_OK, unix.AT_EACCESS) }) != nil
	state.LacksRoom = s.lacksRoom(m.dir)
	state.IsEmpty, err = root.all(func(name string) (bool, error) { return name == stagingName, nil })
	if err != nil {
		state.Fault = err.Error()
	}
	entries, _, _ := readSmall(root.file, "", defaultIndexLimits.small) // The time alone does for a large folder.
	state.Digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, root.stat.Mtim.Sec, entries.keys.blocks)))
	if staging, err := root.openFolder(stagingName); err == nil {
		_, err = staging.lstat(markName)
		state.HasMark = err == nil
		staging.close()
	}
	return state
}

func (s *Service) lacksRoom(dir string) bool {
	disk := logs.NewDisk(dir, s.config.Reserve)
	if disk == nil {
		return false
	}
	free, reserve := disk.Room()
	return free < reserve
}
