package e2e

import (
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// storedOutputs reads one attempt's outputs from the project's bucket.
func storedOutputs(c rig.Client, id string, task, attempt int) map[string]string {
	c.T.Helper()
	job := rig.Get[struct{ UID string }](c, c.JobPath(id))
	prefix := model.AttemptOutputsFolder(job.UID, task, attempt)
	objects := "/storage/v1/b/" + model.ProjectBucket(c.Project) + "/o"
	files := map[string]string{}
	for _, item := range rig.Get[struct{ Items []struct{ Name string } }](c, objects+"?prefix="+url.QueryEscape(prefix)).Items {
		_, files[strings.TrimPrefix(item.Name, prefix)] = c.Call(http.MethodGet, objects+"/"+url.PathEscape(item.Name)+"?alt=media", "")
	}
	return files
}

const keepsResults = "candor: {outputs: [./results/]}"

func TestOutputsAreStoredHoweverATaskEnds(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	const write = "mkdir results; echo $BATCH_TASK_INDEX$BATCH_TASK_RETRY_ATTEMPT > results/a; echo > other; "
	const writeWhenStopped = "mkdir results; trap 'echo 00 > results/a; exit' TERM; "
	s.Submit("good", rig.Job(write, keepsResults, "taskCount: 2"))
	s.Submit("bad", rig.Job(write+"exit 3", keepsResults, "maxRetryCount: 1"))
	s.Submit("slow", rig.Job(write+"sleep 1000", keepsResults, "maxRunDuration: 2s"))
	s.Submit("cancelled", rig.Job(writeWhenStopped+"echo yes > "+f.File("began")+"; "+f.Gate("never"), keepsResults))
	f.AwaitLines("began", 1)
	s.Do("cancel", "cancelled")
	for id, state := range map[string]model.JobState{"good": model.JobSucceeded, "bad": model.JobFailed, "slow": model.JobFailed, "cancelled": model.JobCancelled} {
		s.Await(id, state)
		equal(t, "the outputs of "+id, storedOutputs(s.Client, id, 0, 0), map[string]string{"results/a": "00\n"})
	}
	equal(t, "the second task's", storedOutputs(s.Client, "good", 1, 0), map[string]string{"results/a": "10\n"})
	equal(t, "the retry's", storedOutputs(s.Client, "bad", 0, 1), map[string]string{"results/a": "01\n"})
	equal(t, "the log", s.Logs("good"), "")
	contains(t, s.Do("describe", "good"), "./results/", "candor fetch good")
}

func TestOutputsWaitForAServerThatIsAway(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	s.Agent("node")
	s.Submit("job", rig.Job("echo yes > "+f.File("began")+"; "+f.Gate("end")+"; echo late > results; echo $$ > "+f.File("pid"), keepsResults))
	f.AwaitLines("began", 1)
	s.Kill()
	f.Open("end")
	pid := f.AwaitLines("pid", 1)[0]
	rig.Eventually(t, "the script has ended", func() bool { return !rig.Alive(pid) })
	s.Restart()
	s.Await("job", model.JobSucceeded)
	equal(t, "the outputs", storedOutputs(s.Client, "job", 0, 0), map[string]string{"results": "late\n"})
}

func TestOutputsThatCannotBeStoredFailTheTask(t *testing.T) {
	t.Parallel()
	f := rig.NewFolder(t)
	if err := errors.Join(os.Mkdir(f.File("candor-default"), 0o755), os.Truncate(f.Write("candor-default/ballast", ""), 1023<<20)); err != nil {
		t.Fatal(err)
	}
	s := rig.Start(t, "--storage-dir", f.Path)
	s.Apply("projects: [{name: default, maxStorageGib: 1}]")
	const small = "mkdir results; echo kept > results/small; "
	const large = "truncate -s 2M results/large"
	for id, c := range map[string]struct{ script, said string }{
		"full": {large, "maxStorageGib allows"},
		"odd":  {`echo > "$(printf 'results/a\nb')"`, `"results/a\nb"`},
	} {
		s.Submit(id, rig.Job(small+c.script, keepsResults))
		s.Await(id, model.JobFailed)
		failure := onlyFailure(t, s.Client, id)
		equal(t, "the cause", failure.Cause, model.CauseOutputFailed)
		contains(t, failure.Message, model.OutputsNotStored, c.said)
		contains(t, failure.Fix, "candor fetch "+id)
		equal(t, "the other outputs", storedOutputs(s.Client, id, 0, 0), map[string]string{"results/small": "kept\n"})
	}

	s.Submit("both", rig.Job(small+large+"; exit 3", keepsResults))
	s.Await("both", model.JobFailed)
	equal(t, "the first failure's code", onlyFailure(t, s.Client, "both").ExitCode, 3)
	contains(t, s.Logs("both"), model.OutputsNotStored)
}

func TestAJobHearsOfTheFilesThatAreNotKept(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Submit("typo", rig.Job("mkdir result; echo > result/a", keepsResults))
	s.Submit("link", rig.Job("ln -s / results", keepsResults))
	s.Submit("left", rig.Job("echo > model.pt", "taskCount: 5"))
	s.Submit("tidy", rig.Job("mkdir .cache; echo > .cache/a; echo > b; rm b"))
	for id, want := range map[string]string{
		"typo": `candor: no file in the working folder matches the output "./results/"; the task has written "result"` + "\n",
		"link": `candor: left out of the outputs: "results" (a link that leads out of the working folder)` + "\n",
		"left": `candor: the task's working folder is deleted now, with "model.pt"; to keep such files, name them with --output, or in candor.outputs` + "\n",
		"tidy": "",
	} {
		s.Await(id, model.JobSucceeded)
		equal(t, "the log of "+id, s.Logs(id), want)
	}
	contains(t, s.Events("typo/taskGroups/group0/tasks/0"), "No file in the working folder matches")
	exits(t, s.Try(rig.Job("true", "candor: {outputs: [/tmp/results]}"), "submit", "-"), 2, "candor.outputs[0]", "within the task's working folder")
}

func TestAnUploadsOwnFilesDoNotCountAsLeft(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	f.Write("train.sh", "echo > model.pt")
	lacks(t, s.Try("", "run", "--upload", f.Path, "--", "chmod", "+x", "train.sh").Stderr, "is deleted now")
	exits(t, s.Try("", "run", "--upload", f.Path, "--", "sh", "train.sh"), 0, `is deleted now, with "model.pt";`)
}

func TestUploadedResultsDoNotPassForTheTasksOwn(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	f.Write("results", "old")
	run := func(id, script string) rig.Result {
		return s.Try("", "run", "--name", id, "--upload", f.Path, "--output", "results*", "--fetch", "", "--", "sh", "-c", script)
	}
	exits(t, run("early", "exit 3"), 1, `only unchanged files of the upload match the output "results*"`)
	equal(t, "the outputs of a task that wrote nothing", storedOutputs(s.Client, "early", 0, 0), map[string]string{})
	exits(t, run("copy", "cp -p results results2"), 0)
	equal(t, "the outputs of one that made a copy", storedOutputs(s.Client, "copy", 0, 0), map[string]string{"results2": "old"})
}

func TestADeletedJobStoresNoOutputs(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	script := "echo > results; echo yes > " + f.File("began") + "; " + f.Gate("never")
	s.Submit("job", rig.Job(script, keepsResults, "logsPolicy: {destination: PATH, logsPath: "+f.File("log")+"}"))
	f.AwaitLines("began", 1)
	s.Do("delete", "job")
	rig.Eventually(t, "the log says that the outputs were given up", func() bool {
		return strings.Contains(strings.Join(f.Lines("log"), "\n"), model.OutputsNotStored)
	})
}
