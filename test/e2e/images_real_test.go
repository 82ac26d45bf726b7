//go:build real

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// versionJob returns a job that prints the version of an image. The fields are added to its container.
func versionJob(image, fields string, settings ...string) string {
	runnable := fmt.Sprintf("{container: {imageUri: %q, commands: [sh, -c, echo $VERSION], %s}}", image, fields)
	return rig.Job("", append(settings, runnables(runnable))...)
}

// versionSeen runs a job to its end, and returns its log.
func versionSeen(c rig.Client, id, file string) string {
	c.T.Helper()
	c.Submit(id, file)
	c.Await(id, model.JobSucceeded)
	return c.Logs(id)
}

func TestEachJobResolvesATagOnce(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	f := rig.NewFolder(t)
	registry := rig.StartRegistry(t, "")
	ada := member(s.Client, "ada", "lab")
	image := registry.Image()
	first := registry.Push("one")
	waitsInTaskOne := rig.Script(`[ "$BATCH_TASK_INDEX" = 0 ] || { echo here > ` + f.File("waiting") + "; " + f.Gate("pushed") + "; }")
	ada.Submit("long", rig.Job("", "taskCount: 3", "parallelism: 1",
		runnables(waitsInTaskOne, fmt.Sprintf("{container: {imageUri: %q, commands: [sh, -c, echo $VERSION]}}", image))))
	f.AwaitLines("waiting", 1)

	second := registry.Push("two")
	contains(t, versionSeen(ada, "kept", versionJob(image, "options: --pull missing")), "one\n")
	equal(t, "the next job's log", versionSeen(ada, "fresh", versionJob(image, "", "taskCount: 2")), "two\ntwo\n")
	contains(t, ada.Events("fresh"), "Image "+image+" is "+second+" for this job.")

	s.Kill() // The digest must be stored, and not only remembered.
	s.Restart()
	f.Open("pushed")
	ada.Await("long", model.JobSucceeded)
	lacks(t, ada.Logs("long"), "two")
	contains(t, ada.Events("long"), first)

	unpushed := strings.Replace(image, "latest", "dev", 1)
	exits(t, rig.Run(t, exec.Command("docker", "tag", "candor-test/busybox", unpushed)), 0)
	contains(t, versionSeen(ada, "built", versionJob(unpushed, "")), "has not been pushed")

	registry.Stop()
	contains(t, versionSeen(ada, "offline", versionJob(image, "")), "two\n", "using the node's copy", "connection refused")
	contains(t, ada.Events("offline"), second, "That is the copy on node local, because it could not be pulled again")
	ada.Submit("insists", versionJob(image, "options: --pull always"))
	ada.Await("insists", model.JobFailed)
	equal(t, "the cause", onlyFailure(t, ada, "insists").Cause, model.CauseImagePullFailed)
}

func TestAProjectRunsOnlyThePrivateImagesThatItCouldPull(t *testing.T) {
	t.Parallel()
	const login = "username: " + rig.RegistryUser + ", password: sesame"
	s := rig.Start(t)
	registry := rig.StartRegistry(t, "sesame")
	digest := registry.Push("private")
	image := registry.Image()
	ada := member(s.Client, "ada", "lab")
	eve := member(s.Client, "eve", "rival")
	contains(t, versionSeen(ada, "own", versionJob(image, login)), "private\n")
	id := strings.TrimSpace(rig.Run(t, exec.Command("docker", "inspect", "--format={{.Id}}", image)).Stdout)

	isRefused := func(c rig.Client, prefix string) {
		for name, file := range map[string]string{
			"tag": versionJob(image, ""), "digest": versionJob(digest, ""), "id": versionJob(id, ""), "short-id": versionJob(id[7:19], ""),
			"never": versionJob(image, "options: --pull never"), "platform": versionJob(digest, "options: --platform linux/s390x"),
			"guess": versionJob(image, "username: reader, password: guess"),
		} {
			c.Submit(prefix+name, file)
			c.Await(prefix+name, model.JobFailed)
			equal(t, "the cause of "+prefix+name, onlyFailure(t, c, prefix+name).Cause, model.CauseImagePullFailed)
		}
	}
	isRefused(eve, "online-")
	contains(t, versionSeen(ada, "by-digest", versionJob(digest, login)), "private\n")
	contains(t, versionSeen(s.Client, "admin", versionJob(image, "")), "private\n", "using the node's copy")

	registry.Stop()
	s.Stop() // The node must remember across a restart.
	s.Restart()
	isRefused(member(s.Client, "mallory", "third"), "offline-")
	contains(t, versionSeen(ada, "offline", versionJob(image, login)), "private\n", "using the node's copy")
}
