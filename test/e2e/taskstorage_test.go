package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// actAsTask starts a job that waits at the gate "end", and returns a client with its settings for storage.
func actAsTask(c rig.Client, f rig.Folder) rig.Client {
	c.Submit("task", rig.Job("env; echo $CANDOR_STORAGE_URL $CANDOR_STORAGE_KEY > "+f.File("settings")+"; "+f.Gate("end")))
	c.URL, c.Token, _ = strings.Cut(f.AwaitLines("settings", 1)[0], " ")
	return c
}

const (
	uploadNote   = "/upload/storage/v1/b/candor-default/o?uploadType=media&name=note"
	downloadNote = "/storage/v1/b/candor-default/o/note?alt=media"
)

func TestATasksAccessToStorageIsNotInItsLogAndEndsWithIt(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	task := actAsTask(s.Client, f)
	task.Post(uploadNote, "{}")
	_, note := s.Call(http.MethodGet, downloadNote, "")
	equal(t, "the object", note, "{}")
	f.Open("end")
	s.Await("task", model.JobSucceeded)
	contains(t, s.Logs("task"), "CANDOR_STORAGE_KEY=")
	lacks(t, s.Logs("task"), task.Token)
	refused(t, task, http.MethodGet, downloadNote, "", http.StatusUnauthorized)
}

func TestATaskReachesStorageWhileItsAgentIsGone(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	command := s.AgentCommand("node")
	agent := rig.Launch(t, command)
	task := actAsTask(s.Client, f)
	agent.Kill()
	task.Post(uploadNote, "{}")
	rig.Launch(t, rig.Again(command))
	f.Open("end")
	s.Await("task", model.JobSucceeded)
}
