package outputs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/candor-batch/candor/internal/shared/gateway"
	"github.com/candor-batch/candor/internal/spec/outputglob"
)

// These bound the node's memory and time.
const (
	maxFiles     = 100_000
	maxEntries   = 2_000_000
	maxPathBytes = 1024 // No object has a longer name.
)

// File is a regular file that is to be stored.
type File struct {
	Name   string // its path in the folder, by which it is stored
	Size   int64
	source string // its path without links
}

// Found is the result of a search.
type Found struct {
	Files []File
	// Unmatched has the patterns that match no file, as they were written.
	Unmatched []string
	// Unwritten has those that match only files of the upload that the task has not written.
	Unwritten []string
	// Skipped counts what matches but has no content in the folder, such as a socket.
	Skipped List
	// Lost counts what matches and cannot be read.
	Lost List
}

// Why an entry is skipped.
var (
	errSpecial     = errors.New("not a regular file")
	errLinkOutside = errors.New("a link that leads out of the working folder")
	errLinkBroken  = errors.New("a broken link")
	errLinkLoops   = errors.New("a link to a folder above it")
)

var errPathTooLong = fmt.Errorf("its path has more than %d bytes", maxPathBytes)

// search is one walk through a folder.
type search struct {
	Folder
	ctx                  context.Context
	patterns             []outputglob.Pattern
	maxFiles, maxEntries int

	found   Found
	uses    []use // for each pattern
	entries int
	err     error // why the search has ended early
}

// use is the most that a pattern has matched.
type use int

const (
	matchesNothing use = iota
	matchesUpload
	matchesOutput
)

// entry is a file or a folder that the search has reached.
type entry struct {
	name, source string // as in File
	info         fs.FileInfo
	matches      []int // the patterns that match it, or a folder above it
	parent       *entry
}

// Find searches the folder. It follows the links that stay within it. If it ends early, it
// returns what it has found so far, with the reason.
func (f Folder) Find(ctx context.Context, patterns []outputglob.Pattern) (Found, error) {
	s := &search{Folder: f, ctx: ctx, patterns: patterns, maxFiles: maxFiles, maxEntries: maxEntries}
	return s.run()
}

func (s *search) run() (Found, error) {
	info, err := s.Root.Stat(".")
	if err != nil {
		return Found{}, withoutPath(err)
	}
	s.uses = make([]use, len(s.patterns))
	s.walk(&entry{name: ".", source: ".", info: info})
	if s.err != nil {
		return s.found, s.err
	}
	for i, pattern := range s.patterns {
		switch s.uses[i] {
		case matchesNothing:
			s.found.Unmatched = append(s.found.Unmatched, pattern.Text)
		case matchesUpload:
			s.found.Unwritten = append(s.found.Unwritten, pattern.Text)
		}
	}
	return s.found, nil
}

// walk closes a folder before it enters those within, so that depth costs no file descriptors.
func (s *search) walk(folder *entry) {
	var within []*entry
	err := s.eachName(folder.source, func(name string) bool {
		s.entries++
		if s.entries > s.maxEntries {
			s.err = fmt.Errorf("the patterns lead through more than %d files and folders; begin them with the folder of the results", s.maxEntries)
		} else if s.ctx.Err() != nil {
			s.err = context.Cause(s.ctx)
		} else if e := s.visit(folder, name); e != nil {
			within = append(within, e)
		}
		return s.err == nil
	})
	if err != nil {
		s.drop(folder, &s.found.Lost, err)
	}
	for _, e := range within {
		if s.err == nil {
			s.walk(e)
		}
	}
}

// visit deals with one entry of a folder. It returns the entry if that is a folder to search.
func (s *search) visit(folder *entry, base string) *entry {
	e := &entry{name: path.Join(folder.name, base), source: path.Join(folder.source, base), parent: folder}
	if e.name == gateway.StateDirName { // Candor has put it there, and it may hold gcloud's credentials.
		return nil
	}
	e.matches = slices.Clip(folder.matches)
	mayHoldMatches := false
	for i, pattern := range s.patterns {
		if !slices.Contains(e.matches, i) && pattern.Matches(e.name) {
			e.matches = append(e.matches, i)
		}
		mayHoldMatches = mayHoldMatches || pattern.MayMatchWithin(e.name)
	}
	isMatch := len(e.matches) > 0
	if !isMatch && !mayHoldMatches {
		return nil
	}
	err := s.inspect(e)
	switch {
	case errors.Is(err, errLinkOutside), errors.Is(err, errLinkBroken), errors.Is(err, errLinkLoops):
		if isMatch {
			s.drop(e, &s.found.Skipped, err)
		}
	case err != nil:
		if isMatch {
			s.drop(e, &s.found.Lost, err)
		}
	case e.info.IsDir():
		return e
	case isMatch && !e.info.Mode().IsRegular():
		s.drop(e, &s.found.Skipped, errSpecial)
	case isMatch:
		s.keep(e)
	}
	return nil
}

// inspect finds out what an entry is, or what it leads to if it is a link.
func (s *search) inspect(e *entry) (err error) {
	if len(e.name) > maxPathBytes {
		return errPathTooLong
	}
	e.info, err = s.Root.Lstat(e.source)
	if err != nil || e.info.Mode()&fs.ModeSymlink == 0 {
		return withoutPath(err)
	}
	e.source, err = s.follow(e.source)
	if err != nil {
		return err
	}
	e.info, err = s.Root.Stat(e.source)
	if err != nil {
		return withoutPath(err)
	}
	for above := e.parent; above != nil; above = above.parent {
		if os.SameFile(above.info, e.info) {
			return errLinkLoops
		}
	}
	return nil
}

func (s *search) keep(e *entry) {
	file := File{Name: e.name, Size: e.info.Size(), source: e.source}
	if s.Upload.holds(s.ctx, s.Folder, file, e.info.ModTime()) {
		s.noteUse(e, matchesUpload)
		return
	}
	if len(s.found.Files) == s.maxFiles {
		s.err = fmt.Errorf("more than %d files match, and only so many are stored; pack them into an archive", s.maxFiles)
		return
	}
	s.found.Files = append(s.found.Files, file)
	s.noteUse(e, matchesOutput)
}

func (s *search) drop(e *entry, list *List, reason error) {
	list.add(e.name, reason)
	s.noteUse(e, matchesOutput)
}

func (s *search) noteUse(e *entry, kind use) {
	for _, i := range e.matches {
		s.uses[i] = max(s.uses[i], kind)
	}
}
