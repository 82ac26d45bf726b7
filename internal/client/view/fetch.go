package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/candor-batch/candor/internal/client/fetch"
	"github.com/candor-batch/candor/internal/model"
)

// maxNamedFiles is how many files a report names for each thing that it has to say.
const maxNamedFiles = 10

// FetchedFile is what became of one output.
type FetchedFile struct {
	fetch.Result
	// Wanted is the name that it should have got in the folder.
	Wanted string
	Output model.TaskOutput
	Err    error
}

// FetchReport adds up what became of a job's outputs.
type FetchReport struct {
	Job, Dir        string
	Patterns        []string
	UnfinishedTasks int
	// IsCutShort says that an error has ended the fetch.
	IsCutShort       bool
	SetAside, Failed int

	downloaded, unchanged, replaced int
	bytes                           int64
	common                          string // the longest path that covers all files in their places
	canOverwrite                    bool

	replacedLines, asideLines, failedLines []string
}

// Add counts a file.
func (r *FetchReport) Add(file FetchedFile) {
	note := func(lines *[]string, line string) {
		if len(*lines) < maxNamedFiles {
			*lines = append(*lines, "  "+Escape(line))
		}
	}
	switch {
	case file.Err != nil:
		r.Failed++
		note(&r.failedLines, r.local(file.Wanted)+": "+withoutPath(file.Err).Error())
		return
	case file.Obstacle != "":
		r.SetAside++
		r.canOverwrite = r.canOverwrite || file.Obstacle.CanOverwrite()
		note(&r.asideLines, fmt.Sprintf("%s %s; see %s", r.local(file.Wanted), file.Obstacle, r.local(file.Name)))
		return
	case file.WasThere:
		r.unchanged++
	default:
		r.downloaded++
		r.bytes += file.Output.Size
	}
	if file.HasReplaced {
		r.replaced++
		note(&r.replacedLines, r.local(file.Name))
	}
	if r.common == "" {
		r.common = file.Name
	}
	for r.common != "." && r.common != file.Name && !strings.HasPrefix(file.Name, r.common+"/") {
		r.common = path.Dir(r.common)
	}
}

// JSONLine describes a file for a program.
func (r *FetchReport) JSONLine(file FetchedFile) []byte {
	line := struct {
		model.TaskOutput
		Result string `json:"result"`
		File   string `json:"file,omitempty"`
		Error  string `json:"error,omitempty"`
	}{TaskOutput: file.Output, Result: "downloaded", File: r.local(file.Name)}
	switch {
	case file.Err != nil:
		line.Result = "failed"
		line.File = ""
		line.Error = withoutPath(file.Err).Error()
	case file.Obstacle != "":
		line.Result = "setAside"
	case file.WasThere:
		line.Result = "unchanged"
	case file.HasReplaced:
		line.Result = "replaced"
	}
	text, _ := json.Marshal(line) // It is plain data.
	return EscapeJSON(append(text, '\n'))
}

// withoutPath drops a file's name from an error, since it is mostly that of a temporary file.
func withoutPath(err error) error {
	if failure, hasPath := errors.AsType[*fs.PathError](err); hasPath {
		return failure.Err
	}
	return err
}

func (r *FetchReport) local(name string) string { return filepath.Join(r.Dir, name) }

// String is empty if there is nothing to say.
func (r *FetchReport) String() string {
	var lines []string
	if summary := r.summary(); summary != "" {
		lines = append(lines, Escape(summary))
	}
	list := func(heading string, total int, named []string) {
		if total == 0 {
			return
		}
		lines = append(lines, fmt.Sprintf(heading, count(total, "output")))
		lines = append(lines, named...)
		if total > len(named) {
			lines = append(lines, fmt.Sprintf("  and %d more", total-len(named)))
		}
	}
	list("Local files were replaced by %s:", r.replaced, r.replacedLines)
	list("Local files were kept, so %s went to another folder:", r.SetAside, r.asideLines)
	if r.canOverwrite {
		lines = append(lines, "To replace local files instead, add --overwrite.")
	}
	list("%s could not be fetched:", r.Failed, r.failedLines)
	if r.UnfinishedTasks > 0 {
		subject := countOf(r.UnfinishedTasks, "task has", "tasks have")
		lines = append(lines, subject+" not ended, and outputs are stored only then. Fetch again after `candor wait`.")
	}
	return strings.Join(lines, "\n")
}

func (r *FetchReport) summary() string {
	where := r.local(r.common)
	if r.downloaded+r.unchanged > 1 {
		where = strings.TrimSuffix(where, "/") + "/"
	}
	fetched := fmt.Sprintf("Fetched %s (%s) to %s", count(r.downloaded, "file"), model.FormatBytes(r.bytes), where)
	switch {
	case r.downloaded > 0 && r.unchanged > 0:
		return fetched + "; " + countOf(r.unchanged, "other was", "others were") + " there already"
	case r.downloaded > 0:
		return fetched
	case r.unchanged > 0:
		return countOf(r.unchanged, "file is", "files are") + " up to date at " + where
	case r.IsCutShort || r.SetAside+r.Failed+r.UnfinishedTasks > 0:
		return ""
	case len(r.Patterns) == 0:
		return r.Job + " keeps no files, because it was submitted without --output or candor.outputs."
	}
	return fmt.Sprintf("%s has no stored files for %s.", r.Job, truncate(strings.Join(r.Patterns, ", "), 200))
}
