//go:build real

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/test/rig"
)

// outputsOfAContainer returns a job whose container adds private files to those of a script.
func outputsOfAContainer(options string) string {
	const commands = `umask 077; cd $CANDOR_TASK_DIR; echo $OLDPWD >> results/script; mkdir results/own; echo container > results/own/file`
	container := fmt.Sprintf("{container: {imageUri: candor-test/busybox, commands: [sh, -ec, %q], options: %q}}", commands, options)
	return rig.Job("", keepsResults, runnables(rig.Script("umask 077; mkdir results; echo script > results/script"), container))
}

func TestContainersShareTheWorkingFolderWhateverTheirUser(t *testing.T) {
	t.Parallel()
	s := rig.Start(t)
	s.Apply("projects: [{name: rooted, allow: {containerRoot: true}}]")
	confined := member(s.Client, "ada", "lab")
	rooted := member(s.Client, "bob", "rooted")
	for id, c := range map[string]struct {
		client       rig.Client
		options, dir string
	}{
		"admin":      {s.Client, "", "/candor/work"},
		"admin-user": {s.Client, "--user 1234", "/candor/work"},
		"confined":   {confined, "", "/candor/work"},
		"read-only":  {confined, "--read-only", "/candor/work"},
		"elsewhere":  {confined, "--workdir /tmp", "/tmp"},
		"root":       {rooted, "", "/candor/work"},
		"root-user":  {rooted, "--user 1234", "/candor/work"},
	} {
		c.client.Submit(id, outputsOfAContainer(c.options))
		c.client.Await(id, model.JobSucceeded)
		equal(t, "the outputs of "+id, storedOutputs(c.client, id, 0, 0), map[string]string{"results/script": "script\n" + c.dir + "\n", "results/own/file": "container\n"})
	}
	contains(t, confined.Logs("elsewhere"), "$CANDOR_TASK_DIR")
}

func TestTheNodeDoesNotReadForATaskWhatThatMayNot(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	secret := f.Write("secret", "secret")
	if err := os.Chmod(secret, 0o600); err != nil {
		t.Fatal(err)
	}
	s.Submit("job", rig.Job("mkdir results; mv "+secret+" results; echo own > results/own", keepsResults, "runAsNonRoot: true"))
	s.Await("job", model.JobFailed)
	contains(t, onlyFailure(t, s.Client, "job").Message, `"results/secret" (it belongs to another user`)
	equal(t, "the outputs", storedOutputs(s.Client, "job", 0, 0), map[string]string{"results/own": "own\n"})
}

func TestAnAgentThatIsNotRootGetsARootContainersFiles(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t, "--no-local-node"), rig.NewFolder(t)
	const uid = 4321
	// The rig's engine listens in a folder that only root may enter.
	socket := f.Write("docker.sock", "")
	if err := syscall.Mount(strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"), socket, "", syscall.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(socket, syscall.MNT_DETACH) })
	dockerGroup := rig.Must(os.Stat(socket)).Sys().(*syscall.Stat_t).Gid
	data := f.File("data")
	agent := s.AgentCommand("node", "--data-dir", data)
	agent.Env = append(agent.Env, "DOCKER_HOST=unix://"+socket)
	agent.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid, Groups: []uint32{dockerGroup}}}
	rig.Launch(t, agent)
	s.Submit("job", outputsOfAContainer(""))
	s.Await("job", model.JobSucceeded)
	equal(t, "the outputs", storedOutputs(s.Client, "job", 0, 0)["results/own/file"], "container\n")
	equal(t, "the log", s.Logs("job"), "")
	equal(t, "the tasks' folders", rig.Must(filepath.Glob(data+"/work/candor-*/work")), []string(nil))
}

func TestAConfinedContainerTurnsAnUploadIntoOutputs(t *testing.T) {
	t.Parallel()
	s, f := rig.Start(t), rig.NewFolder(t)
	ada := member(s.Client, "ada", "lab")
	f.Write("train.sh", "echo trained > model.pt")
	run := ada.CLI("run", "--image", "candor-test/busybox", "--upload", ".", "--output", "*.pt", "--", "sh", "train.sh")
	run.Dir = f.Path
	exits(t, rig.Run(t, run), 0)
	equal(t, "the output", f.Lines("model.pt"), []string{"trained"})
}
