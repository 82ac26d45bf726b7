package upload

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/candor-batch/candor/internal/model"
)

// maxNamed is how many files or folders a refusal names.
const maxNamed = 10

const advice = "Name what the job does not need in " + candorIgnoreName + ", and give it large data as a volume."

func (f *Folder) errTooLarge() error {
	files := slices.DeleteFunc(slices.Clone(f.entries), func(e entry) bool { return e.size == 0 })
	slices.SortStableFunc(files, func(a, b entry) int { return cmp.Compare(b.size, a.size) })
	var list strings.Builder
	for _, file := range files[:min(len(files), maxNamed)] {
		fmt.Fprintf(&list, "  %9s  %s\n", model.FormatBytes(file.size), quote(file.name))
	}
	return fmt.Errorf("the folder holds %s, which is over the limit of %s. Its largest files are:\n%s%s",
		model.FormatBytes(f.Bytes), model.FormatBytes(model.MaxWorkdirBytes), list.String(), advice)
}

// errTooMany knows only a part of the folder, since the scan stops at the limit.
func (f *Folder) errTooMany() error {
	counts := map[string]int{}
	for _, e := range f.entries {
		top, _, isNested := strings.Cut(e.name, "/")
		if !isNested {
			top = "."
		}
		counts[top]++
	}
	folders := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	var list strings.Builder
	for _, folder := range folders[:min(len(folders), maxNamed)] {
		fmt.Fprintf(&list, "  %9d  %s/\n", counts[folder], quote(folder))
	}
	return fmt.Errorf("the folder holds more than the limit of %d files and folders. Most of those counted so far are in:\n%s%s",
		model.MaxWorkdirEntries, list.String(), advice)
}
