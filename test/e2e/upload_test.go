package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// codeFolder has a program that prints "version 1", and a file that git would ignore.
func codeFolder(t *testing.T) rig.Folder {
	f := rig.NewFolder(t)
	f.Write(".gitignore", ".env\r\n")
	f.Write(".env", "secret")
	if err := os.Chmod(f.Write("program", "#!/bin/sh\necho version 1; ls -A | xargs; echo changed > program\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return f
}

type storedUpload struct{ Name, Generation string }

func uploadsOf(c rig.Client) []storedUpload {
	return rig.Get[struct{ Items []storedUpload }](c, "/storage/v1/b/candor-"+c.Project+"/o?prefix=uploads/").Items
}

func TestEachTaskGetsItsOwnCopyOfAFolderThatIsSentAndFetchedOnce(t *testing.T) {
	t.Parallel()
	s, code := rig.Start(t, "--no-local-node"), codeFolder(t)
	s.Agent("worker")
	logs := s.Do("run", "--upload", code.Path, "--tasks", "6", "--", "./program")
	equal(t, "the tasks with the folder as it was sent", []int{strings.Count(logs, "version 1"), strings.Count(logs, ".gitignore program")}, []int{6, 6})
	lacks(t, logs, ".env")
	first := uploadsOf(s.Client)

	code.Write(".env", "another secret")
	contains(t, s.Do("run", "--upload", code.Path, "--", "./program"), "version 1")
	equal(t, "the uploads", uploadsOf(s.Client), first)
	_, metrics := s.Call(http.MethodGet, "/metrics", "")
	metrics = strings.Join(regexp.MustCompile(`candor_storage_requests_total.*\n`).FindAllString(metrics, -1), "")
	contains(t, metrics, `{code="200",operation="objects.get"} 1`+"\n", `{code="200",operation="objects.insert"} 1`+"\n")

	code.Write("program", "#!/bin/sh\necho version 2\n")
	contains(t, s.Do("run", "--upload", code.Path, "--", "./program"), "version 2")
}

func TestAnUploadThatWasReplacedNeverRunsAndIsRepairedByTheNext(t *testing.T) {
	t.Parallel()
	s, code := rig.Start(t), codeFolder(t)
	file := rig.NewFolder(t).Write("job.json", rig.Job("./program", "candor: {hold: true}"))
	s.Do("submit", "--name", "held", "--upload", code.Path, file)
	s.Post("/upload/storage/v1/b/candor-default/o?uploadType=media&name="+uploadsOf(s.Client)[0].Name, "{}")
	s.Do("release", "held")
	s.Await("held", model.JobFailed)
	contains(t, onlyFailure(t, s.Client, "held").Message, "replaced or damaged")

	s.Do("submit", "--upload", code.Path, file)
	s.Do("retry", "held")
	s.Await("held", model.JobSucceeded)
	contains(t, s.Logs("held"), "version 1")
}

func TestAWorkdirIsCheckedAtSubmissionAndMayBeAnArchiveOfOnesOwn(t *testing.T) {
	t.Parallel()
	bucket := rig.NewFolder(t)
	s := rig.Start(t, "--bucket", "code="+bucket.Path)
	exits(t, rig.Run(t, rig.Command("tar", "-czf", bucket.File("v1.tar.gz"), "-C", codeFolder(t).Path, ".")), 0)
	with := func(workdir string) string { return rig.Job("./program", "candor: {workdir: '"+workdir+"'}") }
	contains(t, s.Try(with("gs://code/v1.tar.gz"), "run", "-").Stdout, "version 1", ".env .gitignore program")

	ada := member(s.Client, "ada", "lab")
	for workdir, want := range map[string]string{
		".":                            "give --upload DIR",
		"gs://candor-lab/a/../b":       "must name an archive as gs://BUCKET/NAME",
		"gs://candor-lab/v1.tar.gz":    "there is no archive",
		"gs://code/v1.tar.gz":          "an admin must add it to allow.buckets",
		"gs://candor-default/anything": "an admin must add it to allow.buckets",
	} {
		exits(t, ada.Try(with(workdir), "submit", "-"), 2, "candor.workdir", want)
	}
}

func TestAnUploadThatCannotBeSentMakesNoJob(t *testing.T) {
	t.Parallel()
	s, code := rig.Start(t), codeFolder(t)
	submit := func(c rig.Client, dir string) rig.Result { return c.Try("", "submit", "--upload", dir, "--", "true") }
	exits(t, submit(s.Client, code.File("missing")), 2, "there is no folder")
	exits(t, submit(s.Client, code.File("program")), 2, "is a file")
	viewer := s.Client
	viewer.Token = s.NewToken("vic", "viewer", "default")
	exits(t, submit(viewer, code.Path), 2, "upload to gs://candor-default", "may not")
	if err := os.Truncate(code.Write("weights", ""), 3<<30); err != nil {
		t.Fatal(err)
	}
	exits(t, submit(s.Client, code.Path), 2, "over the limit of 2GiB", "3GiB  weights")
	equal(t, "the jobs", len(rig.Get[struct{ Jobs []any }](s.Client, s.Parent()+"/jobs").Jobs), 0)
}
