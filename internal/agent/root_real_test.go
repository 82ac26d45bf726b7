//go:build real

package agent

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

func TestWhomATaskRunsAs(t *testing.T) {
	t.Parallel()
	const who = `echo $(id -u) $(id -G) >"$HOME/who"; cat "$HOME/who" >/dev/stdout`
	nonRoot := func(task *assignment) { task.RunAsNonRoot = true }
	s, _ := connect(t)
	s.assign(script("id -u")).prints("0\n")
	s.assign(script(who), nonRoot).prints("65534 65534\n")

	s, n := connect(t, withDocker, func(_ *server, n *node) { n.config.TaskUser = "4321:4322" })
	s.assign(script(who), nonRoot).prints("4321 4322\n")
	s.assign(runnables(shell("id -u"))).prints("4321\n")

	identity := filepath.Join(n.config.DataDir, identityFile)
	contains(t, s.assign(script("cat "+identity)).ends("EXIT_CODE", 1).Detail, "ran as user 4321, not as root")
	equal(t, s.assign(script("PATH=$(dirname "+identity+"); no-such-command")).ends("EXIT_CODE", 127).Detail, "")
	contains(t, s.assign("runnables: [{script: {path: "+identity+"}}]").ends("LAUNCH_FAILED", model.ExitOther).Detail, "permission denied")
	logged := s.assign(script("true"), func(task *assignment) { task.LogsPath = identity })
	contains(t, logged.ends("LAUNCH_FAILED", model.ExitOther).Detail, "permission denied")
}

func TestAScriptAndItsLogMayLieInABucket(t *testing.T) {
	t.Parallel()
	bucket := t.TempDir()
	check(t, os.WriteFile(filepath.Join(bucket, "run.sh"), []byte("echo from $0"), 0o644))
	s, _ := connect(t, func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": bucket} })
	s.assign("volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]\nrunnables: [{script: {path: /mnt/b/run.sh}}]",
		func(task *assignment) { task.LogsPath = "/mnt/b/logs/all.log" }).prints("from /mnt/b/run.sh\n")
	log, err := os.ReadFile(filepath.Join(bucket, "logs/all.log"))
	check(t, err)
	contains(t, string(log), "] from /mnt/b/run.sh\n")

	s, _ = connect(t, unprivileged)
	equal(t, s.info().Lacks[model.FeatureMounts], "cannot mount: not root")
	contains(t, s.assign("volumes: [{deviceName: d, mountPath: /mnt/d}]\n"+script("true")).ends("LAUNCH_FAILED", model.ExitOther).Detail, "cannot mount")
}

// smallDisk mounts a file system of 4 MiB that any user may write to.
func smallDisk(t *testing.T) string {
	dir := openDir(t)
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"))
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func TestANodeWatchesTheTemporaryFolderInWhichOtherUsersTasksWork(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t)
	s, _ := connect(t, func(_ *server, n *node) { n.env = append(n.env, "TMPDIR="+dir) })
	nonRoot := func(task *assignment) { task.RunAsNonRoot = true }
	hog := s.assign(script("cat /dev/zero >big; echo full; sleep 600"), nonRoot)
	hog.awaitOutput("full")

	victim := s.assign("runnables: [{script: {text: 'true'}}, {script: {text: echo ran}, alwaysRun: true}]", nonRoot)
	contains(t, victim.ends("NODE_FAULT", 0).Detail, "no space left")
	contains(t, s.info().Fault, dir+" is full")

	hog.stop(model.StopCancelled)
	s.await("the fault to clear", func() bool { return s.status.Info.Fault == "" })
	s.assign(script("echo room"), nonRoot).prints("room\n")
}

func TestAFullDiskDrainsANodeAndLosesNoReport(t *testing.T) {
	t.Parallel()
	dir := smallDisk(t)
	s, _ := connect(t, func(_ *server, n *node) { n.config.DataDir = dir })
	wait, open := gate(t)
	printed := filepath.Join(t.TempDir(), "printed")
	a := s.assign(script("echo up; " + wait + "; seq 1 100000; touch " + printed + "; seq 1 2000000"))
	a.awaitOutput("up")

	filler := filepath.Join(dir, "filler")
	equal(t, errors.Is(os.WriteFile(filler, make([]byte, 4<<20), 0o600), syscall.ENOSPC), true)
	s.assign(script("true")).ends("NODE_FAULT", 0)
	contains(t, s.info().Fault, dir+" is full")

	s.goAway(http.StatusServiceUnavailable)
	open()
	eventually(t, "output with no room for it", func() bool { return syscall.Access(printed, 0) == nil })
	s.comeBack()
	a.prints("up\n" + numbers(100_000) + numbers(2_000_000))

	check(t, os.Remove(filler))
	s.await("the fault to clear", func() bool { return s.status.Info.Fault == "" })
}

func TestAnSSHSessionIsPartOfItsTask(t *testing.T) {
	t.Parallel()
	for _, nonRoot := range []bool{false, true} {
		s, _ := connect(t)
		a := s.assign("volumes: [{deviceName: d, mountPath: /mnt/d}]\n"+script(
			`echo seen >/mnt/d/f; ssh $BATCH_MAIN_NODE_HOSTNAME 'setsid sleep 600 >/dev/null 2>&1 & echo $!; cat /mnt/d/f'`),
			func(task *assignment) {
				task.RunAsNonRoot = nonRoot
				task.SSHSeed = make([]byte, ed25519.SeedSize)
				task.Hosts = []agentproto.Host{{Name: "node-1", Address: "127.0.0.1", SSHPort: freePort(t)}}
			})
		a.ends("", 0)
		contains(t, a.log(model.Stdout), "seen")
		wantGone(t, a.pids())
	}
}

func TestScriptsFindGooglesHostsFile(t *testing.T) {
	t.Parallel()
	const path = "/etc/cloudbatch-taskgroup-hosts"
	hosts := func(task *assignment) {
		task.HostsFile = true
		task.Hosts = []agentproto.Host{{Name: "a"}, {Name: "b"}}
	}
	bucket := t.TempDir()
	check(t, os.WriteFile(bucket+"/run.sh", []byte("cat "+path), 0o644))
	s, _ := connect(t, func(_ *server, n *node) { n.config.Buckets = map[string]string{"b": bucket} })
	s.assign(script("cat "+path+"; id -un"), hosts).prints("a\nb\nroot\n")
	s.assign("volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]\nrunnables: [{script: {path: /mnt/b/run.sh}}]", hosts).prints("a\nb\n")
	const unnamed = "cat /etc/cloudbatch-*"
	s.assign(script(unnamed), hosts, inSandbox(70000)).prints("a\nb\n")
	s.assign(script(unnamed), hosts, func(task *assignment) { task.RunAsNonRoot = true }).prints("a\nb\n")
	equal(t, syscall.Access(path, 0), error(syscall.ENOENT))

	// Root's other scripts may install packages, so their /etc is the node's own.
	var etc syscall.Stat_t
	check(t, syscall.Stat("/etc", &etc))
	s.assign(script("stat -c %d /etc"), hosts).prints(fmt.Sprintln(etc.Dev))

	s, _ = connect(t, unprivileged)
	a := s.assign(script("cat "+path), hosts)
	a.ends("EXIT_CODE", 1)
	contains(t, a.log(model.Notice), "not root", "$BATCH_HOSTS_FILE")
}

func TestADataSetThatATaskLeftMountedKeepsItsFiles(t *testing.T) {
	t.Parallel()
	s, n := connect(t)
	for name, end := range map[string]func(*attempt){
		"cancelled": func(a *attempt) {
			a.stop(model.StopCancelled)
			a.ends("CANCELLED", 0)
		},
		"its supervisor killed": func(a *attempt) {
			check(t, syscall.Kill(n.supervisor(), syscall.SIGKILL))
			a.ends("NODE_LOST", model.ExitNodeLost)
		},
	} {
		data := t.TempDir()
		check(t, os.WriteFile(data+"/sample", nil, 0o644))
		a := s.assign(script("mkdir in && mount --bind " + data + " in && echo mounted && sleep 600"))
		a.awaitOutput("mounted")
		end(a)
		if _, err := os.Stat(data + "/sample"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		left, _ := os.ReadDir(filepath.Join(n.config.DataDir, workDir))
		equal(t, len(left), 0)
	}
}
