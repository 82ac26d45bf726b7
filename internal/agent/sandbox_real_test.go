//go:build real

package agent

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
	"github.com/candor-batch/candor/internal/shared/remove"
)

// inSandbox makes a task a non-admin's, of a project with this user and these allow.hostPaths.
func inSandbox(uid int, hostPaths ...string) func(*assignment) {
	return func(task *assignment) {
		task.Confinement = &agentproto.Confinement{Project: fmt.Sprint("p", uid), User: fmt.Sprint(uid), HostPaths: hostPaths}
	}
}

// elementOf makes a task one of three in the job of a number, which is that of no other job.
func elementOf(job int64, index int) func(*assignment) {
	return func(task *assignment) {
		task.Attempt.Job = job
		task.Attempt.Task = index
		task.TaskCount = 3
	}
}

// sharedDirIn makes a folder that any user may write to, with a file "f" that holds a line of text.
func sharedDirIn(t *testing.T, parent, text string) string {
	dir, err := os.MkdirTemp(parent, "candor-test-")
	check(t, err)
	t.Cleanup(func() { check(t, remove.TreeAndMounts(dir)) })
	check(t, os.Chmod(dir, 0o777))
	check(t, os.WriteFile(dir+"/f", []byte(text+"\n"), 0o644))
	return dir
}

// sandboxDirs lists the folders that a node has for sandboxes.
func sandboxDirs(n *node) (dirs []string) {
	_ = filepath.WalkDir(n.config.DataDir, func(path string, _ os.DirEntry, _ error) error {
		if strings.HasPrefix(filepath.Base(path), "job-") {
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

func TestAJobsTasksShareATmpThatNoOtherJobSees(t *testing.T) {
	t.Parallel()
	nodes := sharedDirIn(t, "/tmp", "the node's")
	s, n := connect(t, func(_ *server, n *node) {
		n.config.DataDir = sharedDirIn(t, "/var/tmp", "")
		n.env = append(n.env, "TMPDIR="+nodes)
	})
	const look = "echo [$(ls -A /tmp)] [$(ls -A /dev/shm)]"
	job := jobNumbers.Add(1)
	s.assign(script("touch /tmp/a /dev/shm/b; dirname $(mktemp -u); stat -c %a /tmp /dev/shm"), inSandbox(70000), elementOf(job, 0)).prints("/tmp\n1777\n1777\n")
	withVolume := "volumes: [{deviceName: d, mountPath: /tmp/in/d}]\n"
	s.assign(withVolume+script("touch /tmp/in/d/x /dev/shm/c; "+look), inSandbox(70000), elementOf(job, 1)).prints("[a in] [b c]\n")
	s.assign(script(look), inSandbox(70000), elementOf(job, 2)).prints("[a] [b c]\n")
	s.assign(script(look), inSandbox(70000)).prints("[] []\n")
	s.assign(script("cat " + nodes + "/f")).prints("the node's\n")

	own := "environment: {variables: {TMPDIR: /tmp/user/1000}}\n"
	s.assign(own+script("dirname $(mktemp)"), inSandbox(70000)).prints("/tmp/user/1000\n")
	eventually(t, "the sandboxes to go", func() bool { return len(sandboxDirs(n)) == 0 })
}

func TestAJobFindsNothingOfTheJobBeforeIt(t *testing.T) {
	t.Parallel()
	s, n := connect(t, func(_ *server, n *node) { n.config.DataDir = sharedDirIn(t, "/var/tmp", "") })
	const look = "echo [$(ls -A /tmp)] [$(ls -A /dev/shm)] [$(ls -A)] $(stat -c %a .) $(ls ../script-1 2>/dev/null)"
	for _, earlier := range []string{
		script("true"),
		script("touch /tmp/a"),
		script("touch /dev/shm/a"),
		script("touch -r . /tmp/time a; touch -r /tmp/time .; rm /tmp/time"),
		script("chmod 777 ."),
		"runnables: [{script: {text: 'true'}}, {script: {text: 'true'}}]",
		"volumes: [{deviceName: d, mountPath: /tmp/in/d}]\n" + script("true"),
	} {
		s.assign(earlier, inSandbox(70000)).ends("", 0)
		s.assign(script(look), inSandbox(70000)).prints("[] [] [] 700\n")
	}
	eventually(t, "the sandboxes to go", func() bool { return len(sandboxDirs(n)) == 0 })
}

func TestAnUnusedSandboxServesOnlyItsOwnersNextJob(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	sandboxOf := func(uid int) string {
		a := s.assign(script("cd ../.. && pwd"), inSandbox(uid))
		a.ends("", 0)
		return a.log(model.Stdout)
	}
	// A slow machine, or another test's mount, makes a spare too old.
	eventually(t, "two jobs to have one sandbox", func() bool {
		first, stranger, second := sandboxOf(70000), sandboxOf(70001), sandboxOf(70000)
		lacks(t, stranger, first)
		return first == second
	})
}

func TestAJobSeesTheFolderThatHasReplacedAnEarlierJobs(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	dir := sharedDirIn(t, "/tmp", "old")
	read := script("cat " + dir + "/f")
	s.assign(read, inSandbox(70000, dir)).prints("old\n")
	check(t, syscall.Rename(dir, sharedDirIn(t, "/tmp", "")+"/moved"))
	check(t, syscall.Rename(sharedDirIn(t, "/tmp", "new"), dir))
	s.assign(read, inSandbox(70000, dir)).prints("new\n")
}

func TestAJobSeesNoOtherProjectsProcessesOrFolders(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	other := s.assign(script(`chmod 777 .; touch open; chmod 666 open; echo $PWD/open; sh -c 'echo up; sleep 600; :' --password=hunter2`), inSandbox(70000))
	other.awaitOutput("up")
	file := strings.Fields(other.log(model.Stdout))[0]
	const search = `cat /proc/[0-9]*/cmdline | grep -c 'hunter[2]'; `
	s.assign(script(search+"test -e "+file+" || echo hidden"), inSandbox(70001)).prints("0\nhidden\n")
	s.assign(script(search+"true"), inSandbox(70000)).prints("1\n")
	other.stop(model.StopCancelled)
}

func TestAJobReachesABucketOnlyThroughItsVolumesOrHostPaths(t *testing.T) {
	t.Parallel()
	bucket := sharedDirIn(t, "/var/tmp", "whole")
	part := sharedDirIn(t, bucket, "part")
	inTmp := sharedDirIn(t, "/tmp", "beside")
	tmpBucket := sharedDirIn(t, inTmp, "in tmp")
	s, _ := connect(t, func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": bucket, "t": tmpBucket} })
	s.assign(script("true"), inSandbox(70000)).ends("", 0)

	// This mount is newer than the node's first sandbox.
	alias := sharedDirIn(t, "/var/tmp", "")
	check(t, syscall.Mount(part, alias, "", syscall.MS_BIND, ""))
	read := script(fmt.Sprintf("cat %s/f %s/f %s/f %s/f %s/f 2>/dev/null; true", bucket, part, alias, inTmp, tmpBucket))
	s.assign(read, inSandbox(70000)).prints("")
	s.assign(read, inSandbox(70000, part)).prints("part\n")
	s.assign(read, inSandbox(70000, bucket)).prints("whole\npart\n")
	s.assign(read, inSandbox(70000, "*")).prints("whole\npart\npart\n")
	s.assign(read, inSandbox(70000, inTmp+"/f")).prints("beside\n")
	s.assign(read, inSandbox(70000, tmpBucket)).prints("beside\nin tmp\n")
	s.assign("volumes: [{gcs: {remotePath: b}, mountPath: "+bucket+"}]\n"+read, inSandbox(70000)).prints("whole\npart\n")
	s.assign("volumes: [{gcs: {remotePath: t}, mountPath: /candor-test}]\n"+read, inSandbox(70000)).prints("")

	check(t, os.Symlink(bucket, part+"/link"))
	s.assign(script("cat "+part+"/link/f 2>/dev/null; true"), inSandbox(70000, part+"/link")).prints("")

	failure := func(spec string, launch model.Launch) string {
		a := s.assign(spec, inSandbox(70000), func(task *assignment) { task.Launch = launch })
		return a.ends("LAUNCH_FAILED", model.ExitOther).Detail
	}
	contains(t, failure("runnables: [{script: {path: "+bucket+"/f}}]", model.Launch{}), "only through its volumes")
	contains(t, failure(script("true"), model.Launch{Dir: &model.Path{Name: part}}), "only through its volumes")
	contains(t, failure(script("cat"), model.Launch{Input: &model.Path{Name: tmpBucket + "/f"}}), "only through its volumes")
	contains(t, failure(script("cat"), model.Launch{Input: &model.Path{Name: "/proc/self/root" + bucket + "/f"}}), "cannot read the input file")
	logged := s.assign(script("true"), inSandbox(70000), func(task *assignment) { task.LogsPath = "/proc/self/root" + bucket + "/log" })
	logged.ends("LAUNCH_FAILED", model.ExitOther)
}

func TestWhatAJobNamesInTheNodesTmpIsNotLost(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	dir := sharedDirIn(t, "/tmp", "input")
	other := sharedDirIn(t, "/tmp", "other")
	run := func(text string, change func(*assignment)) *attempt {
		return s.assign(script(text+"; cat "+other+"/f 2>/dev/null; true"), inSandbox(70000), change)
	}
	run("cat f; echo made >made", func(task *assignment) {
		task.Launch = model.Launch{Dir: &model.Path{Name: dir}, Output: &model.Path{Name: "out"}}
	}).prints("input\n")
	equal(t, textOf(t, dir+"/out")+textOf(t, dir+"/made"), "input\nmade\n")

	file, logs := dir+".out", dir+".logs"
	t.Cleanup(func() {
		check(t, remove.Tree(file))
		check(t, remove.Tree(logs))
	})
	run("echo printed", func(task *assignment) {
		task.Launch.Output = &model.Path{Name: file}
		task.LogsPath = logs + "/all.log"
	}).prints("printed\n")
	equal(t, textOf(t, file), "printed\n")
	contains(t, textOf(t, logs+"/all.log"), "printed\n")

	run("true", func(task *assignment) { task.Launch.Dir = &model.Path{Name: "/tmp"} }).prints("other\n")
}

func TestAHostPathInTmpThatIsMissingIsMadeOnTheNode(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	dir := sharedDirIn(t, "/tmp", "") + ".results"
	t.Cleanup(func() { check(t, remove.Tree(dir)) })
	s.assign(script("mkdir -p "+dir+"/a && echo result >"+dir+"/a/f; stat -c %u "+dir), inSandbox(70000, dir+"/a")).prints("70000\n")
	equal(t, textOf(t, dir+"/a/f"), "result\n")
}

func TestAProjectsUserHasAnAccountInItsSandboxOnly(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(script(`test "$(whoami)" = "$USER" && ssh-keygen -q -t ed25519 -N '' -f key && id -nu 0`), inSandbox(70000)).prints("root\n")
	lacks(t, textOf(t, "/etc/passwd"), ":70000:")
}

func TestCommandsAndSSHWorkInASandbox(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	s.assign(script(`touch /tmp/mine; test -x "$(command -v helper)" && ssh $BATCH_MAIN_NODE_HOSTNAME ls /tmp/mine`), inSandbox(70000), func(task *assignment) {
		task.Launch.Commands = []string{"helper"}
		task.SSHSeed = make([]byte, ed25519.SeedSize)
		task.Hosts = []agentproto.Host{{Name: "node-1", Address: "127.0.0.1", SSHPort: freePort(t)}}
	}).prints("/tmp/mine\n")
}

func TestASandboxDoesNotKeepAnotherTasksMountAlive(t *testing.T) {
	t.Parallel()
	s, _ := connect(t)
	name := fmt.Sprint("candor-test-", os.Getpid())
	owner := s.assign(script("mkdir in && mount -t tmpfs " + name + " in && echo mounted && sleep 600"))
	owner.awaitOutput("mounted")
	count := "grep -c " + name + " /proc/self/mounts; true"
	job := jobNumbers.Add(1)
	holder := s.assign(script(count+"; sleep 600"), inSandbox(70000), elementOf(job, 0))
	holder.awaitOutput("1\n")

	owner.stop(model.StopCancelled)
	owner.ends("CANCELLED", 0)
	s.assign(script(count), inSandbox(70000), elementOf(job, 1)).prints("0\n")
	holder.stop(model.StopCancelled)
}

func TestANodeWithoutSandboxesSaysSoAndRunsTheJob(t *testing.T) {
	t.Parallel()
	s, _ := connect(t, unprivileged, func(_ *server, n *node) { n.config.TaskUser = "65534:65534" })
	contains(t, strings.Join(s.info().Warnings, "\n"), "share the node's /tmp", "not root")
	s.assign(script("umask"), inSandbox(70000)).prints("0077\n")
}
