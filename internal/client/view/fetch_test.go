package view

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/client/fetch"
	"github.com/candor-batch/candor/internal/model"
)

func TestAFetchSaysWhatBecameOfEachFile(t *testing.T) {
	placed := func(name string) FetchedFile {
		return FetchedFile{Wanted: name, Output: model.TaskOutput{Size: 1024}, Result: fetch.Result{Name: name}}
	}
	same := FetchedFile{Wanted: "results/c", Result: fetch.Result{Name: "results/c", WasThere: true}}
	for want, files := range map[string][]FetchedFile{
		"train has no stored files for results/**.":                       nil,
		"Fetched 1 file (1KiB) to results/a":                              {placed("results/a")},
		"Fetched 2 files (2KiB) to ./":                                    {placed("results/a"), placed("results2")},
		"Fetched 1 file (1KiB) to results/; 1 other was there already":    {placed("results/a/b"), same},
		"1 file is up to date at results/c":                               {same},
		"1 output could not be fetched:\n  a" + Escape("\x1b") + ": full": {{Wanted: "a\x1b", Err: errors.New("full")}},
		"Fetched 1 file (0B) to a\nLocal files were replaced by 1 output:\n  a": {
			{Wanted: "a", Result: fetch.Result{Name: "a", HasReplaced: true}},
		},
		"Local files were kept, so 1 output went to another folder:\n  a differs from the job's file; see x/a\nTo replace local files instead, add --overwrite.": {
			{Wanted: "a", Result: fetch.Result{Name: "x/a", Obstacle: fetch.Differs}},
		},
	} {
		report := FetchReport{Job: "train", Dir: ".", Patterns: []string{"results/**"}}
		for _, file := range files {
			report.Add(file)
		}
		if got := report.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}

	var report FetchReport
	for i := range maxNamedFiles + 5 {
		report.Add(FetchedFile{Wanted: fmt.Sprint(i), Err: errors.New("full")})
	}
	if got := report.String(); !strings.HasSuffix(got, "  9: full\n  and 5 more") {
		t.Errorf("a long list is %q", got)
	}
}

func TestAFetchTellsAProgramWhereEachFileIs(t *testing.T) {
	for want, file := range map[string]FetchedFile{
		`"downloaded","file":"out/a"`: {Result: fetch.Result{Name: "a"}},
		`"replaced","file":"out/a"`:   {Result: fetch.Result{Name: "a", HasReplaced: true}},
		`"setAside","file":"out/x/a"`: {Result: fetch.Result{Name: "x/a", Obstacle: fetch.Differs, WasThere: true}},
		`"failed","error":"full"`:     {Err: errors.New("full")},
	} {
		report := FetchReport{Dir: "out"}
		if got := string(report.JSONLine(file)); !strings.HasSuffix(got, `"result":`+want+"}\n") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
