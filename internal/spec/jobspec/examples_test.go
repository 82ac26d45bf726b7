package jobspec_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/spec/jobspec"
)

type example struct {
	File          string
	Accept        bool
	ErrorContains []string `json:"error_contains"`
}

func readExample(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../examples", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestExampleJobs(t *testing.T) {
	var examples []example
	if err := json.Unmarshal([]byte(readExample(t, "jobs/expected.json")), &examples); err != nil {
		t.Fatal(err)
	}
	files, err := filepath.Glob("../../../examples/jobs/*.[jy]*")
	if err != nil || len(files) != len(examples)+1 {
		t.Fatalf("expected.json covers %d of %d files (%v)", len(examples), len(files)-1, err)
	}
	for _, e := range examples {
		t.Run(e.File, func(t *testing.T) {
			text := readExample(t, "jobs/"+e.File)
			if e.Accept {
				described := encode(t, parse(t, text))
				if again := encode(t, parse(t, described)); again != described {
					t.Errorf("submitted again, the job\n%s\nbecame\n%s", described, again)
				}
				return
			}
			problems := refuse(t, text)
			if len(problems) != 1 || problems[0].Line == 0 {
				t.Fatalf("got %q, want one problem with its line", problems)
			}
			for _, want := range e.ErrorContains {
				if !strings.Contains(problems[0].String(), want) {
					t.Errorf("%q lacks %q", problems[0], want)
				}
			}
		})
	}
}

func TestHelloFitsOneSmallMachine(t *testing.T) {
	job := parse(t, readExample(t, "hello.yaml"))
	d := job.Demand()
	tasks := int64(d.TaskCount)
	if tasks*d.PerTask.CPUMilli > 1000 || tasks*d.PerTask.MemoryMiB > 256 || d.Features != nil || job.NotApplied() != nil {
		t.Errorf("needs %+v, and %v has no effect", d, job.NotApplied())
	}
}

func BenchmarkParse(b *testing.B) {
	for _, c := range []struct{ name, text string }{
		{"small JSON", `{"taskGroups":[{"taskCount":"1","taskSpec":{"computeResource":{"cpuMilli":100,"memoryMib":32},"runnables":[{"script":{"text":"true"}}]}}]}`},
		{"cloud JSON", readExample(b, "jobs/cloud-only-fields.json")},
		{"container JSON", `{"taskGroups":[{"taskSpec":{"runnables":[{"container":{"imageUri":"debian:12","options":"--shm-size 1g"}}]}}]}`},
		{"small YAML", readExample(b, "hello.yaml")},
		{"1 MB of JSON", `{"taskGroups":[{"taskSpec":{"runnables":[{"script":{"text":"true"}}]},"taskEnvironments":[` +
			strings.Repeat(`{"variables":{"SAMPLE":"s0000001"}},`, 28_000) + `{}]}]}`},
	} {
		b.Run(c.name, func(b *testing.B) {
			data := []byte(c.text)
			b.ReportAllocs()
			for b.Loop() {
				job, err := jobspec.Parse(data, name)
				if err != nil {
					b.Fatal(err)
				}
				job.Demand()
				job.NotApplied()
			}
		})
	}
}
