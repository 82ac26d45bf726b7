package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/datadir"
	"github.com/candor-batch/candor/test/rig"
)

func outputsPath(c rig.Client, id string) string { return "/candor" + c.JobPath(id) + "/outputs" }

func downloadPath(c rig.Client, id string, task int, path string) string {
	return fmt.Sprintf("/candor%s/tasks/%d/output?path=%s", c.JobPath(id), task, url.QueryEscape(path))
}

// outputsOnDisk is the folder on the server's disk that has a job's outputs.
func outputsOnDisk(s *rig.Server, id string) string {
	uid := rig.Get[model.OutputPage](s.Client, outputsPath(s.Client, id)).UID
	return filepath.Join(s.Folder.Path(datadir.Buckets), model.ProjectBucket(s.Project), model.JobOutputsFolder(uid))
}

func fetchedText(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestFetchBringsTheLastAttemptsFilesAndLosesNoLocalOne(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	const oddName = "results/a b&c%2F#?é.html"
	s.Submit("train", rig.Job(`mkdir results; cd results; printf $BATCH_TASK_INDEX.$BATCH_TASK_RETRY_ATTEMPT > who; : > empty
		printf '<script>' > '../`+oddName+`'; echo true > tool; chmod +x tool
		[ $BATCH_TASK_RETRY_ATTEMPT = 1 ] || { touch first; false; }`, "taskCount: 2", "maxRetryCount: 1", keepsResults))
	s.Await("train", model.JobSucceeded)
	viewer := s.Client
	viewer.Token = s.NewToken("vera", "viewer", s.Project)

	dir := filepath.Join(t.TempDir(), "new")
	exits(t, viewer.Try("", "fetch", "train", dir), 0, "Fetched 8 files")
	equal(t, "the second task's file", fetchedText(t, dir, "task-1/results/who"), "1.1")
	equal(t, "an odd name", fetchedText(t, dir, "task-0", oddName), "<script>")
	for name, want := range map[string]os.FileMode{"tool": 0o100, "who": 0} {
		equal(t, name+" may be run", rig.Must(os.Stat(filepath.Join(dir, "task-0/results", name))).Mode()&0o100, want)
	}
	exits(t, viewer.Try("", "fetch", "train", dir), 0, "8 files are up to date")

	dir = t.TempDir()
	exits(t, viewer.Try("", "fetch", "train", dir, "--task", "1", "--attempt", "0"), 0, "Fetched 5 files")
	exits(t, viewer.Try("", "fetch", "train", dir, "--task", "1"), 1, "results/who differs", "--overwrite")
	equal(t, "the local file", fetchedText(t, dir, "results/who"), "1.0")
	equal(t, "the job's file", fetchedText(t, rig.Must(filepath.Glob(dir+"/candor-aside/train-*/results/who"))...), "1.1")
	lacks(t, s.Do("run", "--upload", dir, "--", "find", "."), "candor-aside/")
	exits(t, viewer.Try("", "fetch", "train", dir, "--task", "1", "--overwrite"), 0, "replaced", "results/who")
	equal(t, "the replaced file", fetchedText(t, dir, "results/who"), "1.1")
	listed := viewer.Do("fetch", "train", dir, "--task", "1", "--json")
	equal(t, "the lines of JSON", strings.Count(listed, "}\n"), 4)
	contains(t, listed, `{"task":1,"attempt":1,"path":"results/who","size":3,`, `"result":"unchanged","file":"`+dir+`/results/who"}`)
	exits(t, viewer.Try("", "fetch", "train", dir, "--task", "2"), 2, "no task 2")
	exits(t, viewer.Try("", "fetch", "train", dir, "--attempt", "2"), 2, "no attempt 2")

	request := rig.Must(http.NewRequest(http.MethodGet, s.Direct+downloadPath(viewer, "train", 0, oddName), nil))
	request.Header.Set("Authorization", "Bearer "+viewer.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	equal(t, "the type", response.Header.Get("Content-Type"), "application/octet-stream")
	contains(t, response.Header.Get("Content-Disposition"), "attachment;")
	contains(t, response.Header.Get("Content-Security-Policy"), "sandbox")

	refused(t, viewer, "GET", downloadPath(viewer, "train", 0, "results/first"), "", 404, "has no output")
	refused(t, viewer, "GET", downloadPath(viewer, "train", 0, "results"), "", 404, "has no output")
	refused(t, viewer, "GET", downloadPath(viewer, "train", 0, "../attempt-0/results/first"), "", 400, "not the path")
	stranger := s.Client
	stranger.Token = s.NewToken("sam", "submitter", "other")
	refused(t, stranger, "GET", outputsPath(viewer, "train"), "", 403)
	refused(t, stranger, "GET", downloadPath(viewer, "train", 0, "results/who"), "", 403)
}

func TestOutputsArePagedAndCountOnlyOnceTheirTaskHasEnded(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	folder := rig.NewFolder(t)
	const tasks = 1200
	s.Submit("array", rig.Job(`mkdir results; touch results/a results/b results/c; [ $BATCH_TASK_INDEX -lt 2 ] || { `+folder.Gate("never")+"; }",
		fmt.Sprint("taskCount: ", tasks), "parallelism: 1", keepsResults))
	rig.Eventually(t, "two tasks end", func() bool { return s.Summary("array").Tasks.Succeeded == 2 })

	var names []string
	unfinished := 0
	for token := ""; ; {
		page := rig.Get[model.OutputPage](s.Client, outputsPath(s.Client, "array")+"?pageSize=2&pageToken="+token)
		for _, output := range page.Outputs {
			names = append(names, fmt.Sprint(output.Task, strings.TrimPrefix(output.Path, "results/")))
		}
		unfinished += page.UnfinishedTasks
		token = page.NextPageToken
		if token == "" {
			break
		}
	}
	equal(t, "the files", strings.Join(names, " "), "0a 0b 0c 1a 1b 1c")
	equal(t, "the unfinished tasks", unfinished, tasks-2)
	exits(t, s.Try("", "fetch", "array", t.TempDir()), 1, "Fetched 6 files", "1198 tasks have not ended")
	refused(t, s.Client, "GET", downloadPath(s.Client, "array", 2, "results/a"), "", 400, "has not ended")

	s.Submit("plain", rig.Job("true"))
	exits(t, s.Try("", "fetch", "plain", t.TempDir()), 0, "keeps no files")
}

func TestFetchResumesADownloadThatBreaksOff(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("large", rig.Job("mkdir results; seq 100000 > results/numbers", keepsResults))
	s.Await("large", model.JobSucceeded)
	var resumed atomic.Int32
	proxy := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(s.Direct)))
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.StatusCode == http.StatusPartialContent {
			resumed.Add(1)
		}
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, 200_000), response.Body}
		return nil
	}
	flaky := httptest.NewServer(proxy)
	defer flaky.Close()
	c := s.Client
	c.URL = flaky.URL

	dir := t.TempDir()
	exits(t, c.Try("", "fetch", "large", dir), 0, "Fetched 1 file")
	equal(t, "the lines", strings.Count(fetchedText(t, dir, "results/numbers"), "\n"), 100_000)
	equal(t, "the resumed requests", resumed.Load(), 2)
}

func TestOutputsGoWithTheirJobAlsoAcrossACrash(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	folders := map[string]string{}
	for _, id := range []string{"deleted", "expired"} {
		s.Submit(id, rig.Job("mkdir results; echo 1 > results/a", keepsResults))
		s.Await(id, model.JobSucceeded)
		folders[id] = outputsOnDisk(s, id)
	}
	isGone := func(id string) func() bool {
		return func() bool {
			_, err := os.Stat(folders[id])
			return os.IsNotExist(err)
		}
	}
	equal(t, "the folder is missing at first", isGone("deleted")(), false)

	s.Do("delete", "deleted")
	s.Kill()
	s.Restart()
	rig.Eventually(t, "the deleted job's outputs are removed", isGone("deleted"))
	exits(t, s.Try("", "fetch", "expired", t.TempDir()), 0, "Fetched 1 file")

	s.Stop()
	s.Restart("--retention", "1s")
	rig.Eventually(t, "the expired job's outputs are removed", isGone("expired"))
}
