package jobform

import (
	"errors"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/candor-batch/candor/internal/model"
)

type texts = map[string]string

const inYAML = `# About the job.
task_groups:
  - task_count: 4 # One for each lane.
    parallelism: 2
    taskSpec:
      computeResource: {cpuMilli: 250}
      # It is flaky.
      maxRetryCount: 2 # Twice.
      runnables:
        # The work.
        - script:
            text: echo hi # Says hi.
          timeout: 10s
candor: {hold: true}
`

const inJSON = `// About the job.
{
  "taskGroups": {
    "taskCount": "4", // One for each lane.
    "taskSpec": {
      // It is flaky.
      "maxRetryCount": 2,
      "runnables": [{"script": {/* The work. */ "text": "echo hi"}}] // The only one.
    }
  }
}`

func withRunnables(list string) string {
	return "taskGroups:\n  - taskSpec:\n      runnables: [" + list + "]\n"
}

func fill(t *testing.T, file string, changes texts) *Form {
	t.Helper()
	form, err := Fill(file, changes)
	if err != nil {
		t.Fatalf("%q in\n%s\ngives %v", changes, file, err)
	}
	return form
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheFormShowsTheFile(t *testing.T) {
	form := fill(t, inYAML, nil)
	equal(t, "the form", form, &Form{
		File:   inYAML,
		Values: texts{"script": "echo hi", "image": "", "tasks": "4", "cpus": "0.25", "memory": "", "limit": "", "retries": "2", "queue": ""},
		Locked: texts{}, Others: []string{"parallelism", "timeout", "candor.hold"}, Mistakes: []string{},
	})
}

func TestAChangeLeavesTheRestOfTheFile(t *testing.T) {
	container := withRunnables("{container: {imageUri: a, entrypoint: /bin/sh, commands: [-c, pwd]}}")
	for _, c := range []struct {
		file     string
		changes  texts
		replaced []string // pairs of old and new text
	}{
		{inYAML, texts{"tasks": "4", "queue": ""}, nil},
		{inYAML, texts{"tasks": " 9 "}, []string{"count: 4", "count: 9"}},
		{inYAML, texts{"cpus": "0.1", "memory": "64"}, []string{"250}", "100, memoryMib: 64}"}},
		{inYAML, texts{"cpus": "0.0001"}, []string{"250", `'0.1'`}},
		{inYAML, texts{"cpus": "many"}, []string{"250", "many"}},
		{inYAML, texts{"queue": "gpu"}, []string{"true}\n", "true}\nlabels:\n  candor-queue: gpu\n"}},
		{inYAML, texts{"queue": "GPU.big"}, []string{"true}", "true, queue: GPU.big}"}},
		{inJSON, texts{"tasks": "9"}, []string{`"4"`, "9"}},
		{inJSON, texts{"script": "a && b\n"}, []string{"echo hi", `a && b\n`}},
		{inJSON, texts{"limit": "90m"}, []string{"] // The only one.", "], // The only one.\n      \"maxRunDuration\": \"90m\""}},
		{inJSON, texts{"retries": ""}, []string{"      \"maxRetryCount\": 2,\n", ""}},
		{withRunnables("{script: {text: pwd}}"), texts{"image": "a"}, []string{"script: {text: pwd}", "container: {imageUri: a, entrypoint: /bin/sh, commands: [-c, pwd]}"}},
		{container, texts{"script": "ls", "image": "b"}, []string{"pwd", "ls", "Uri: a", "Uri: b"}},
		{container, texts{"image": ""}, []string{"container: {imageUri: a, entrypoint: /bin/sh, commands: [-c, pwd]}", "script: {text: pwd}"}},
		{withRunnables("{container: {imageUri: a, options: --init}}"), texts{"image": ""}, []string{"Uri: a", `Uri: ""`}},
	} {
		equal(t, "the file", fill(t, c.file, c.changes).File, strings.NewReplacer(c.replaced...).Replace(c.file))
	}
}

func TestWhatTheFormCannotKeepIsLocked(t *testing.T) {
	all := slices.Sorted(maps.Keys(fields))
	for file, want := range map[string][]string{
		withRunnables("{script: {text: a}}, {script: {text: b}}"):   {"image", "script"},
		withRunnables("{script: {path: /a}}"):                       {"image", "script"},
		withRunnables("{script: pwd}"):                              {"image", "script"},
		withRunnables("{container: {imageUri: a, commands: [ls]}}"): {"script"},
		"taskGroups: [{taskEnvironments: [{}, {}]}]":                {"tasks"},
		"taskGroups: [{taskSpec: {maxRunDuration: {seconds: 5}}}]":  {"limit"},
		"taskGroups: [{taskSpec: {computeResource: large}}]":        {"cpus", "memory"},
		"taskGroups: [{taskCount: &n 2, parallelism: *n}]":          all,
		"{'taskGroups': []}":                                        all,
		"taskGroups: [":                                             all,
		"":                                                          all,
	} {
		equal(t, "the locked fields of "+file, slices.Sorted(maps.Keys(fill(t, file, nil).Locked)), want)
		if _, err := Fill(file, texts{want[0]: "1"}); !errors.Is(err, model.InvalidArgument) {
			t.Errorf("a change of %s in %s gives %v", want[0], file, err)
		}
	}
}

func TestAZeroThatWouldBeReplacedIsAMistake(t *testing.T) {
	form := fill(t, inYAML, texts{"tasks": "0", "cpus": "0.0", "memory": "-0", "limit": "0m", "retries": "0"})
	equal(t, "the mistakes", form.Mistakes, []string{
		"taskGroups[0].taskCount (line 3): must be more than 0; leave it out for the default",
		"taskGroups[0].taskSpec.computeResource.cpuMilli (line 6): must be more than 0; leave it out for the default",
		"taskGroups[0].taskSpec.computeResource.memoryMib (line 6): must be more than 0; leave it out for the default",
		"taskGroups[0].taskSpec.maxRunDuration (line 14): must be more than 0; leave it out for no limit",
	})
}

func TestAnyChangesAreReadBackAndKeepEveryComment(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"echo", " ", "\n", "\t", "#", ": ", "- ", "'", `"`, `\`, "{", "é", "“", "\u2028", "null", "1", "---", "&", "\r", "// "}
	files := []string{inYAML, inJSON, "{}", "taskGroups:\n", "taskGroups:\n- taskSpec:\n    runnables:\n    - script:\n        text: > # Folded.\n          a\n           b\n"}
	for range 400 {
		file := files[random.IntN(len(files))]
		script := ""
		for range random.IntN(6) {
			script += pieces[random.IntN(len(pieces))]
		}
		typed := texts{"script": script + "x" + script, "image": "debian:12", "tasks": "7", "cpus": "1.5", "memory": "64", "limit": "1h", "retries": "3", "queue": "007"}
		want := fill(t, file, nil).Values
		changes := texts{}
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			if choice := random.IntN(3); choice > 0 {
				changes[name] = []string{"", typed[name]}[choice-1]
			}
		}
		maps.Copy(want, changes)
		form := fill(t, file, changes)
		equal(t, "the form of\n"+form.File, form.Values, want)
		equal(t, "its locks", form.Locked, texts{})
		for _, comment := range regexp.MustCompile(`[A-Z][a-z ]+\.`).FindAllString(file, -1) {
			if !strings.Contains(form.File, comment) {
				t.Errorf("%q is missing from\n%s", comment, form.File)
			}
		}
	}
}
