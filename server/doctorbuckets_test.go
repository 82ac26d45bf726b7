package server

import (
	"testing"

	"github.com/candor-batch/candor/internal/control/buckets"
	"github.com/candor-batch/candor/internal/model"
)

func TestHowTwoServersFoldersAreJudged(t *testing.T) {
	type state = buckets.FolderState
	marked, emptyMarked := state{HasMark: true, Digest: "1"}, state{HasMark: true, IsEmpty: true}
	for name, c := range map[string]struct {
		key          string
		ours, theirs state
		isDefault    bool
		want         string
	}{
		"shared":                      {key: "b", ours: marked, theirs: state{HasMark: true, Digest: "2"}},
		"an exact copy":               {key: "b", ours: marked, theirs: state{Digest: "1"}, want: model.LevelError},
		"read-only and alike":         {key: "b", ours: state{Digest: "1"}, theirs: state{Digest: "1"}},
		"read-only and different":     {key: "b", ours: state{Digest: "1"}, theirs: state{Digest: "2"}, want: model.LevelError},
		"a fault is told only once":   {key: "b", ours: marked, theirs: state{Fault: "gone"}},
		"storage that nobody uses":    {ours: emptyMarked, theirs: state{IsEmpty: true}, isDefault: true, want: model.LevelWarning},
		"storage that the other uses": {ours: emptyMarked, isDefault: true, want: model.LevelError},
		"storage that was set up":     {ours: emptyMarked, theirs: state{IsEmpty: true}, want: model.LevelError},
	} {
		got := ""
		for _, finding := range compareFolders(map[string]state{c.key: c.ours}, folderReport{Folders: map[string]state{c.key: c.theirs}}, c.isDefault) {
			got += finding.Level
		}
		if got != c.want {
			t.Errorf("%s: the finding is %q, want %q", name, got, c.want)
		}
	}
}
